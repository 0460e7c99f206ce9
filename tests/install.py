"""Install the last commit into clean environments, as a user would, and use it from outside the checkout.

python tests/install.py [wheel] [git] [train] [llm] [ray] [--keep FOLDER]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from scripted import serving

ROOT = Path(__file__).resolve().parent.parent
MOST_MEGABYTES = 800
BUILT_INS = [
    "predict polarization-fast posts.csv -o fast.csv",
    "predict polarization posts.csv -o labelled.csv",
    "predict clarity transcript.txt -o answers.xlsx",
    "report labelled.csv -o report.html",
]
FIT = "fit encoder --set backbone=sentence-transformers/all-MiniLM-L6-v2 --set epochs=1 --train eng.csv -o model"
CASES = {
    "wheel": ("", BUILT_INS),
    "git": ("", BUILT_INS),
    "train": ("[train]", [FIT, "predict model posts.csv"]),
    "llm": ("[llm]", ["predict cse-uoi exchanges.csv --llm first@{url} --llm second@{url} -o judged.csv"]),
    "ray": ("[ray]", ["predict polarization posts.csv --ray local -o parts"]),
}


def check(name, folder):
    extra, commands = CASES[name]
    folder.mkdir(parents=True, exist_ok=True)
    environment, work = folder / name, Path(tempfile.mkdtemp(dir=folder))
    venv.create(environment, with_pip=True, symlinks=sys.platform != "win32")  # As `python -m venv` does
    scripts = environment / ("Scripts" if sys.platform == "win32" else "bin")

    def run(program, *arguments):
        subprocess.run([scripts / program, *arguments], cwd=work, check=True, stdout=subprocess.DEVNULL)

    source = f"git+{ROOT.as_uri()}"
    if name != "git":
        run("pip", "wheel", "--quiet", "--no-deps", source)
        source = next(work.glob("hustings-*.whl"))
    run("pip", "uninstall", "--quiet", "--yes", "hustings")
    run("pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", f"{source}{extra}")
    megabytes = sum(path.lstat().st_size for path in environment.rglob("*")) / 1e6
    print(f"{name}: {megabytes:.0f} MB", flush=True)
    assert extra or megabytes < MOST_MEGABYTES
    assert any(environment.rglob("site-packages/torch")) == (name == "train")
    shutil.copytree(ROOT / "examples", work, dirs_exist_ok=True)
    (work / "eng.csv").write_text("text,polarization\n" + "What a fine day,0\nThey are all traitors,1\n" * 4)
    with serving(lambda call: "Final label: Explicit") as service:
        for command in commands:
            run("hustings", *command.format(url=service.url).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--keep", type=Path, help="where to keep the environments, so that a rerun is quick")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.cases or CASES:
            check(name, Path(given.keep or folder).resolve())


if __name__ == "__main__":
    main()
