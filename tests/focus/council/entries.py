from tests.harness.focus.entries import about


def coalition(change, coalition_id, series, at, absorbed=(), room="plant/pump"):
    """The comparator's notice of a change, with the fields that focus reads."""
    notice = {
        "notice": "coalition",
        "change": change,
        "coalition_id": coalition_id,
        "series": list(series),
        "absorbed": list(absorbed),
        "cause": f"Time to {change}.",
        "time": at,
    }
    return {"type": "notice", "notice": notice, **about(f"{room}/", at)}
