"""What a person reads in an alert."""

from collective_services.focus.notify.alerts import is_firing
from collective_services.focus.notify.text import LINE_MAX, message_of
from tests.harness.focus.entries import PUMP, START, FocusDriver, gap, news, progress

BREACH = gap(PUMP, START, 1.0, "limit", requested=True)


def driver():
    return FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"})


def diagnosis_line(summary):
    paged = driver()
    paged.feed(BREACH)
    [alert] = paged.focus.outbox.waiting("webhook", 10)
    incident = {**alert.body["incident"], "diagnosis": {"summary": summary}}
    return message_of({**alert.body, "incident": incident}, "https://c.example").lines[1]


def test_long_prose_ends_with_a_whole_sentence():
    sentence = "The pump has read 500.12 for 20 seconds."
    assert diagnosis_line(" ".join([sentence] * 9)) == " ".join([sentence] * 3)
    assert diagnosis_line(f"{sentence} {sentence}") == f"{sentence} {sentence}"


def test_one_long_sentence_is_cut_rather_than_left_out():
    line = diagnosis_line("Odd. " + "very " * 99)
    assert (len(line), line[-1]) == (LINE_MAX, "…")


def test_the_page_for_a_fault_that_is_already_over_says_so():
    fleet = driver()
    fleet.feed(progress(START, series=50), BREACH, news("recovered", at=START + 20))
    fleet.feed(progress(START + 30, series=50))
    firing, resolved = fleet.notifications("webhook")
    assert (is_firing(firing), is_firing(resolved)) == (True, False)
    assert firing["incident"]["story"].endswith("It was back to normal after 20 seconds.")
