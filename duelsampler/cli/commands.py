"""The commands and their options. Each imports its work only when it runs, so that --help is quick."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from duelsampler import __version__

_RUNS = """\b
RUN is one of:
  tuning.toml                  a tuning, whose answers are in tuning.json
  photos/                      a folder that has been judged
  run.json                     a saved Optimizer, or a saved Ax client
  sqlite:///db.sqlite3         an Optuna storage, with --study NAME
  answers.csv, .xlsx, .jsonl   a bare table (for best, rank, report and prior)"""

_FILE = click.Path(dir_okay=False, path_type=Path)
_run = click.argument("run")
_study = click.option("--study", metavar="NAME", help="The study, in an Optuna storage that has several.")
_ignore = click.option("--ignore", metavar="COLUMN", multiple=True, help="A bare table's column that is no parameter.")
_json = click.option("--json", "as_json", is_flag=True, help="For a program to read.")
_panel = click.option("--panel", is_flag=True, help="About exactly these judges and contexts, not others like them.")
_options = click.option("--options", type=click.IntRange(2, 8), metavar="N", help="Options in each duel, from 2 to 8.")
_question = click.option("--question", metavar="TEXT", help="The sentence above the options.")


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | str | None:
    """Reads a=left,b=right. A comma that no = follows is part of a name."""
    if option.name == "winner" and given == ("names",):
        return "names"
    pairs: dict[str, str] = {}
    for pair in (pair for text in given for pair in re.split(r",(?=[^,]*=)", text)):
        # What stands for ours has no = in it, but a cell or a column's name may.
        key, mark, value = pair.rpartition("=") if option.name == "winner" else pair.partition("=")
        if not mark or key.strip() in pairs:
            problem = f"{key.strip()!r} is given twice" if mark else f"{pair!r} has no ="
            raise click.BadParameter(f"{problem}. Write it as {option.metavar}.")
        pairs[key.strip()] = value
    return pairs or None


def _table_options(command: Any) -> Any:
    for name, example, meaning in (
        ("--winner", "1=a,0=b", "What the winner's cells mean: a letter, tie or skip. Or: names."),
        (
            "--columns",
            "a=X,b=Y,winner=Z",
            "The table's own names for a, b, winner, loser, best, worst, a_value, a_rank, rating, …",
        ),
    ):
        command = click.option(name, metavar=example, multiple=True, callback=_pairs, help=meaning)(command)
    command = click.option("--shown", metavar="ab", help="Option a was met first, or played at home.")(command)
    return click.option("--encoding", metavar="NAME", help="Of a CSV file that is not UTF-8, such as cp1252.")(command)


def _answer(*kinds: str) -> Any:
    return click.option("--answer", type=click.Choice(kinds), help="How judges answer.  [default: pick]")


def _output(default: str, what: str) -> Any:
    return click.option("-o", "--output", type=_FILE, default=default, show_default=True, help=what)


def _examples(*lines: str, runs: bool = True) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  duelsampler {line}" for line in lines) + f"\n\n{_RUNS}" * runs


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_examples(
        "judge photos/",
        "judge tuning.toml",
        "ask tuning.toml -n 12 -o forms.csv",
        "tell tuning.toml forms.csv",
        "best tuning.toml",
        "rank votes.csv",
        "report old-answers.csv -o report.html",
        "export tuning.toml -o answers.xlsx",
        "api tuning.toml",
        "prior tuning.sqlite3 -o prior.json",
        runs=False,
    ),
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """Finds the best setting, or the best file, from a few dozen answers of the kind "B is better than A"."""


@commands.command(
    epilog=_examples(
        "judge photos/", "judge clips/ --rank --answer graded", "judge tuning.toml --port 8080", runs=False
    )
    + """

\b
A tuning.toml:
  question = "Which looks sharper, without halos?"
  command = ["convert", "photo.jpg", "-unsharp", "0x{radius}+{amount}", "{output}"]
  output = "png"
  [parameters]
  radius = { low = 0.3, high = 5, log = true }
  amount = { low = 0, high = 3, start = 0 }"""
)
@click.argument("source", metavar="TOML_OR_FOLDER", type=click.Path(exists=True, path_type=Path))
@_question
@_answer("pick", "graded", "rank", "slider")
@_options
@click.option("--rank/--no-rank", default=None, help="Spend the duels on the whole order, not only on the best.")
@click.option("--save", type=_FILE, help="Another file to keep the answers in.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen. 0.0.0.0 lets others judge.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=8000, help="0 picks one.  [default: 8000]")
@click.option("--public-url", metavar="URL", help="The page's address behind a proxy.")
def judge(**arguments: Any) -> None:
    """Judge a folder or a program's output in a browser.

    A TOML file names a program and its parameters. A folder holds pictures, sounds, videos or texts,
    or a subfolder for each system with files of the same names.
    Every answer is saved at once, and the same command goes on from there.
    The run keeps --question, --answer and --options until they are given again.
    """
    from duelsampler.cli import judging

    judging.judge(**arguments)


@commands.command(
    epilog=_examples("ask tuning.toml -n 12 -o forms.csv", "ask tuning.toml --judge Ana --judge Ben -o day2.xlsx")
)
@_run
@click.option("-n", "--count", type=click.IntRange(1, 1000), metavar="N", default=12, help="Duels.  [default: 12]")
@_output("forms.csv", "The table: .csv or .xlsx.")
@click.option("--form", type=_FILE, help="The printable form.  [default: the table's name, with .html]")
@click.option("--judge", "judges", metavar="NAME", multiple=True, help="Gets rows and a form of their own. Repeat it.")
@click.option("--context", "contexts", metavar="NAME", multiple=True, help="The duels take these in turn.")
@_answer("pick", "graded", "rank")
@_options
@_question
@_study
def ask(**arguments: Any) -> None:
    """Write new duels as a table and a printable form.

    The table is yours: it has each sample's setting and its blind code. The form is the judges': it has only the codes.
    """
    from duelsampler.cli import paper

    paper.ask(**arguments)


@commands.command(
    epilog=_examples("tell tuning.toml forms.csv", "tell sqlite:///db.sqlite3 --study biscuits day2.xlsx")
)
@_run
@click.argument("table", type=_FILE)
@click.option("--correct", is_flag=True, help="A row that differs from its judge's earlier answer replaces it.")
@_table_options
@_study
def tell(**arguments: Any) -> None:
    """Read answers or ratings from a table.

    In the column "winner", write the better option's letter or sample code, or "tie". For a second judge, copy the row
    and fill in "judge". Reading a table again adds nothing twice.
    """
    from duelsampler.cli import paper

    paper.tell(**arguments)


@commands.command(epilog=_examples("best tuning.toml", "best old-answers.csv --judge Ana --json"))
@_run
@_json
@click.option("--judge", metavar="NAME", help="The best for this judge.")
@click.option("--context", metavar="NAME", help="The best in this context.")
@_panel
@_ignore
@_table_options
@_study
def best(**arguments: Any) -> None:
    """Print the recommendation."""
    from duelsampler.cli import results

    results.best(**arguments)


@commands.command(
    epilog=_examples(
        "rank photos/ -o scores.csv",
        "rank votes.csv --pairs --top 5",
        "rank votes.csv --columns a=clip_1,b=clip_2,winner=pick --winner 1=a,0=b",
        "rank mushra.csv --columns item=stimulus,rating=score,judge=listener",
    )
)
@_run
@_json
@click.option("-o", "--output", type=_FILE, help="Write them as a table: .csv or .xlsx.")
@click.option("--judge", metavar="NAME", help="The scores for this judge.")
@click.option("--context", metavar="NAME", help="The scores in this context.")
@_panel
@click.option("--pairs", is_flag=True, help="The differences between the best, in place of the scores.")
@click.option("--top", type=click.IntRange(2, 200), metavar="N", help="With --pairs: how many.  [default: 20]")
@_ignore
@_table_options
@_study
def rank(**arguments: Any) -> None:
    """Print a score, with its interval, for everything compared.

    Scores are in JNDs: a lead of 1 wins three duels in four.
    """
    from duelsampler.cli import results

    results.rank(**arguments)


@commands.command(epilog=_examples("report tuning.toml -o report.html", "report old-answers.xlsx"))
@_run
@_output("report.html", "The report.")
@click.option("--title", metavar="TEXT", help="Its heading.  [default: the question]")
@_panel
@_ignore
@_table_options
@_study
def report(**arguments: Any) -> None:
    """Write the results as one HTML file, to send or print.

    It prints the recommendation too.
    """
    from duelsampler.cli import results

    results.report(**arguments)


@commands.command(epilog=_examples("export tuning.toml -o answers.xlsx", "export study.toml --judges"))
@_run
@click.option("-o", "--output", type=_FILE, help="The table: .csv or .xlsx.  [default: answers.csv, or judges.csv]")
@click.option("--judges", is_flag=True, help="A row for each judge: who finished, their missed checks and their times.")
@_study
def export(**arguments: Any) -> None:
    """Write every duel and rating as a table, or the judges."""
    from duelsampler.cli import paper

    paper.export(**arguments)


@commands.command(epilog=_examples("prior study.json -o prior.json", "prior tuning.sqlite3 -o prior.json"))
@_run
@_output("prior.json", "The prior.")
@_ignore
@_table_options
@_study
def prior(**arguments: Any) -> None:
    """Write what a run's judges suggest about the next person.

    It needs five judges, and holds no name and no answer. In the storage of "api", each run is one person.
    A TOML file starts from it with the line: prior = "prior.json"
    """
    from duelsampler.cli import people

    people.prior(**arguments)


@commands.command(
    epilog=_examples("api tuning.toml", "api tuning.toml --storage postgresql://user@host/runs --port 8001", runs=False)
)
@click.argument("source", metavar="TOML", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--storage", metavar="URL", help="An Optuna storage.  [default: a SQLite file beside the TOML file]")
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen. Any other address needs a key.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=8000, help="0 picks one.  [default: 8000]")
@click.option("--origin", "origins", metavar="URL", multiple=True, help="A site whose pages may call it. Repeat it.")
def api(**arguments: Any) -> None:
    """Give each person a run of their own, as a JSON service for any app.

    /openapi.json describes the routes. The environment variable DUELSAMPLER_KEY sets a key that each request needs.
    """
    from duelsampler.cli import people

    people.api(**arguments)
