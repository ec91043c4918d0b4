from search.planner import Planner
from search.space import Shape, Space

LARGE = Shape(rows=80_000, features=1000, width=20, labels=28, label_sets=4000, sparse=True)


def proposals(affordable, count=20):
    space = Space.build({"low_level": ["br-nb", "br-logistic"]}, "f1_weighted", LARGE, grid=False)
    planner = Planner(space, LARGE, sampler="tpe", sign=1, seed=0, n_folds=5, slots=2, timed=True)
    for _ in range(count):
        if proposal := planner.propose(affordable):
            planner.note(proposal)
            yield proposal.params


def test_a_fit_that_might_just_end_in_time_is_tried_before_the_search_gives_up():
    cost = 5 * LARGE.fit_seconds({"low_level": "br-logistic"})
    assert {each["low_level"] for each in proposals(0.6 * cost)} == {"br-nb", "br-logistic"}
    assert {each["low_level"] for each in proposals(0.4 * cost)} == {"br-nb"}


def test_graphs_are_left_out_when_their_neighbour_search_would_take_too_long():
    assert {each["graph"] for each in proposals(30)} == {"none"}
    assert "knn" in {each["graph"] for each in proposals(3000)}
