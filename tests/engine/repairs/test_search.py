from spanfill.engine.models.interface import never
from spanfill.engine.repairs.result import Fix
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.repairs.search import Judge, Progress, RepairStep, search
from spanfill.engine.text.edits import Edit, insertion


def found(goals, dead_ends, budget=10**6):
    """Through the words of up to two letters."""
    judge = Judge(lambda word: [] if word in goals else ["wrong"], budget, never)

    def steps(state):
        word = state.revision.text
        for letter in "ab" if len(word) < 2 else "":
            yield RepairStep(Fix("", (insertion(len(word), letter),)), judge.faults(word + letter))

    done = search(Progress(Revision.of(""), ["wrong"]), judge, steps, dead_ends)
    return done and done.revision.text


def test_the_best_step_is_followed_to_its_end_before_the_next():
    assert found({"b", "ab"}, 9) == "ab"


def test_it_gives_up_after_too_many_dead_ends():
    assert found({"b"}, 3) == "b"
    assert found({"b"}, 2) is None
    assert found(set(), 99) is None


def test_it_goes_no_deeper_once_the_budget_is_spent():
    assert found({"aa"}, 9, budget=1) is None


def test_a_step_that_undoes_the_last_is_not_followed():
    asked = []

    def steps(state):
        asked.append(word := state.revision.text)
        yield RepairStep(Fix("", (Edit(0, 1, "b" if word == "a" else "a"),)), ["wrong"])

    assert search(Progress(Revision.of("a"), ["wrong"]), Judge(list, 10**6, never), steps, 9) is None
    assert asked == ["a", "b"]
