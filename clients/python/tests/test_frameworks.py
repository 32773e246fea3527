"""Each adapter with its real framework. The remote's own record is the judge."""

import itertools
import json

import pytest
from support.waiting import until
from trials.trial import Trial, finish


@pytest.fixture(params=["langgraph", "openai_agents", "pydantic_ai", "temporal"])
def start_bare(request, tmp_path, remote):
    """Starts an agent that does not use indoubt, and runs it up to the framework's own pause."""
    address = request.getfixturevalue("temporal_address") if request.param == "temporal" else None
    numbers = itertools.count()

    def start(*texts, **options):
        folder = tmp_path / f"agent-{next(numbers)}"
        trial = Trial(request.param, folder, remote.url, list(texts), temporal_address=address, **options)
        trial.start()
        return trial

    return start


@pytest.fixture
def start(start_bare, home):
    return lambda *texts, **options: start_bare(*texts, indoubt_url=home.url, indoubt_token=home.token, **options)


def test_two_held_writes_in_one_turn_each_go_when_they_are_approved(start, home, remote):
    trial = start("one", "two")
    assert len(home.cases("confirmation")) == 2
    agent = trial.launch("resume")
    assert remote.effects == []

    home.approve(text="two")
    until(lambda: remote.effects, "the approved write")
    assert remote.effects == ["two"]
    home.approve(text="one")

    assert finish(agent) == 0
    assert remote.effects == ["two", "one"]
    told = {text: json.loads(words) for text, words in trial.answer().items()}
    assert told["two"] == {"status": "Done.", "result": {"id": "m1"}}
    assert told["one"] == {"status": "Done.", "result": {"id": "m2"}}


def test_the_model_is_told_of_an_edit_and_of_a_rejection(start, home, remote):
    trial = start("rude", "needless")
    home.edit_and_approve("text=polite", text="rude")
    home.reject(text="needless")

    told = trial.resume()

    assert remote.effects == ["polite"]
    assert "A person edited" in json.loads(told["rude"])["edited"]
    assert json.loads(told["rude"])["params"] == {"text": "polite"}
    assert "It was rejected" in told["needless"]
    assert "submitted before" not in told["needless"]


def test_a_kill_inside_the_function_leaves_one_effect(start, home, remote):
    trial = start("one", action="brief.send")
    home.approve()
    trial.resume_and_die()

    agent = trial.launch("resume")
    home.decide(home.case("in_doubt"), "applied", "--set", "id=m1")

    assert finish(agent) == 0
    assert remote.effects == ["one"]
    assert json.loads(trial.answer()["one"])["result"] == {"id": "m1"}


def test_a_second_resume_and_a_new_call_both_get_the_first_result(start, home, remote):
    trial = start("one")
    copy = trial.copy_of_saved_state()
    home.approve()

    first = json.loads(trial.resume()["one"])
    second = json.loads(copy.resume()["one"])
    new_call = json.loads(start("one").resume()["one"])

    assert remote.effects == ["one"]
    assert first["result"] == second["result"] == new_call["result"] == {"id": "m1"}
    assert "replayed" not in first
    # A reset gives a Temporal workflow a new run id, and so its calls are new ones.
    assert ("replayed" in second) == (trial.framework == "temporal")
    assert "An earlier call" in new_call["replayed"]


def test_the_model_is_told_of_invalid_arguments(start, home, remote):
    trial = start("one", 7)
    home.approve()

    told = trial.resume()

    assert remote.effects == ["one"]
    assert told[7].endswith("The argument `text` is not valid: expected str.")


def test_without_indoubt_a_kill_inside_the_function_leaves_two_effects(start_bare, remote):
    trial = start_bare("one")
    trial.resume_and_die()
    trial.resume()
    assert remote.effects == ["one", "one"]


def test_without_indoubt_a_second_resume_leaves_two_effects(start_bare, remote):
    trial = start_bare("one")
    copy = trial.copy_of_saved_state()
    trial.resume()
    copy.resume()
    assert remote.effects == ["one", "one"]
