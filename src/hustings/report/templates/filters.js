"use strict";
const FIRST_SHOWN = 200;
const LONG_CHARACTERS = 700;
const form = document.getElementById("filters");
const status = document.getElementById("status");
const more = document.getElementById("more");

// Case, Latin accents, Arabic vowel marks and the style of quotes do not matter to a search.
const folded = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f\u064b-\u0652]/g, "").toLowerCase()
    .replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ");
const words = (parent, selector) => folded([...parent.querySelectorAll(selector)].map((one) => one.textContent).join(" "));

const cards = [...document.querySelectorAll("#rows article")].map((element) => ({
  element,
  words: words(element, ".about bdi, .shared"),
  items: [...element.querySelectorAll(".item")].map((element) => ({
    element,
    words: words(element, ".text, .note bdi"),
    options: element.dataset.options.split(" "),
  })),
}));

function show(most) {
  const query = folded(form.querySelector("input").value).trim();
  const wanted = [...form.querySelectorAll("select")].map((select) => select.value).filter(Boolean);
  let all = 0, matching = 0, shown = 0;
  for (const card of cards) {
    let own = 0;
    for (const item of card.items) {
      const found = card.words.includes(query) || item.words.includes(query);
      item.element.hidden = !(found && wanted.every((option) => item.options.includes(option)));
      own += !item.element.hidden;
    }
    card.element.hidden = !own || shown >= most;
    all += card.items.length;
    matching += own;
    shown += card.element.hidden ? 0 : own;
  }
  const number = (count) => count.toLocaleString("en");
  const unit = status.dataset.unit + (all === 1 ? "" : "s");
  status.textContent = (query || wanted.length ? `Matches: ${number(matching)} of ` : "") + `${number(all)} ${unit}.`
    + (shown < matching ? ` The first ${number(shown)} are shown.` : "");
  more.hidden = shown === matching;
  // A match must not lie in the hidden part of a long text.
  document.body.classList.toggle("searching", Boolean(query));
}

for (const text of document.querySelectorAll(".long")) {
  if (text.textContent.length <= LONG_CHARACTERS) continue;
  const button = Object.assign(document.createElement("button"), { type: "button", className: "unfold" });
  const toggle = () => (button.textContent = text.classList.toggle("folded") ? "Read all of it" : "Show less");
  toggle();
  button.addEventListener("click", toggle);
  text.after(button);
}

form.addEventListener("input", () => show(FIRST_SHOWN));
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => show(Infinity));
form.hidden = false;
show(FIRST_SHOWN);
