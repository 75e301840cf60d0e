from spanfill.engine.repairs.best_first import best_first


def search(goal, dead_ends):
    """Through the words of up to two letters."""

    def steps(word):
        return (word + letter for letter in "ab" if len(word) < 2)

    return best_first("", steps, goal.__contains__, dead_ends)


def test_the_best_step_is_followed_to_its_end_before_the_next():
    assert search({"b", "ab"}, 9) == "ab"


def test_it_gives_up_after_too_many_dead_ends():
    assert search({"b"}, 3) == "b"
    assert search({"b"}, 2) is None
    assert search(set(), 99) is None
