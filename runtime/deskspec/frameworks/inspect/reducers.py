"""An epoch reducer for which an invalid episode is never a failure."""

import math

from inspect_ai.scorer import Score, ScoreReducer, score_reducer


@score_reducer(name="passes")
def passes(k: int) -> ScoreReducer:
    """Inspect's `at_least`, but unscored whenever the unscored epochs could have changed the verdict."""

    def reduce(scores: list[Score]) -> Score:
        values = [score.as_float() for score in scores]
        passed, unscored = sum(value >= 1 for value in values), sum(map(math.isnan, values))
        if passed < k <= passed + unscored:
            return Score.unscored(explanation=f"{passed} passed and {unscored} were invalid, where {k} must pass")
        return Score(value=int(passed >= k))

    return reduce
