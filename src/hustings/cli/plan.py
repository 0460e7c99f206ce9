"""What `--dry-run` prints."""

from collections.abc import Mapping
from typing import Any

from hustings.cli.columns import columns
from hustings.core.terminal import printable


def show_plan(plan: Mapping[str, Any]) -> None:
    for role, text in (plan["prompt"] or {}).items():
        print(f"--- {role} message ---", printable(text, keep="\n"), "", sep="\n")
    counts = ("calls", "stored", "input_tokens", "output_tokens")
    rows = [
        [one.get("llm", "all"), *(one[name] for name in counts), "" if one["cost"] is None else f"{one['cost']:,.4f}"]
        for one in (*plan["llms"], plan)
    ]
    print(columns(["LLM", "calls", "stored replies", "input tokens", "output tokens", "cost"], rows))
    print(f"\nNothing was sent. At most {plan['calls']:,} calls. Tokens are estimates, and leave out hidden reasoning.")
    if plan["cost"] is None:
        print("For the cost, give the prices of a million tokens: --price IN,OUT.")
