"""`collective council` and `lounge`."""

from typing import Annotated, Any

import typer

from collective_services.tools.cli.commands.api.focus import Limit
from collective_services.tools.cli.options import Api, Json, print_json, with_api
from collective_services.tools.cli.tables import print_table, print_text

app = typer.Typer()


@app.command()
@with_api
def council(
    api: Api,
    incident: Annotated[str | None, typer.Argument(help="Its id; else the queue's top.")] = None,
    question: Annotated[str | None, typer.Option(help="A question of your own.")] = None,
    debate: Annotated[bool, typer.Option("--debate", help="Add a round; needs a model.")] = False,
    publish: Annotated[bool, typer.Option("--publish", help="Post it in the lounge.")] = False,
    as_json: Json = False,
) -> None:
    """Ask the council what an incident most likely is."""
    api.timeout_seconds = 300.0  # Two rounds at the longest deadline, and the posting.
    request = {"incident_id": incident, "question": question, "debate": debate, "publish": publish}
    (print_json if as_json else _print_deliberation)(api.call("POST", "/council", request))


@app.command()
@with_api
def lounge(api: Api, limit: Limit = 20, as_json: Json = False) -> None:
    """Show what the council and agents have posted, the newest last."""
    found = api.call("GET", "/lounge", limit=limit)
    if as_json:
        print_json(found["posts"])
    else:
        columns = ("time", "incident_id", "persona", "source", "text")
        print_table(found["posts"], columns, found["total"], "The lounge is empty.")


def _print_deliberation(deliberation: dict[str, Any]) -> None:
    if diagnosis := deliberation["diagnosis"]:
        print_text(f"{deliberation['incident_id']}: {diagnosis['summary']}")
        vote = f"It has {diagnosis['share']:.0%} of the vote ({diagnosis['outcome']})."
        print_text(f"{vote if diagnosis['conclusive'] else 'The vote is not conclusive.'}\n")
    for title, answers in zip(
        (deliberation["question"], "\nDebate"), deliberation["rounds"], strict=False
    ):
        print_text(title)
        for answer in answers:
            label = "; ".join(filter(None, (answer["source"], answer["fallback_reason"])))
            # One line each, so that a model's text cannot pass for another persona's.
            print_text(f"  {answer['persona']} [{label}] {' '.join(answer['text'].split())}")
    if deliberation["debate_skipped"]:
        print_text(f"\nNo debate was held, since {deliberation['debate_skipped']}.")
