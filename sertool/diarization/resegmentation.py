"""From similarities between windows and speakers to the speaker turns of one utterance."""

import numpy as np

MIN_TURN_STEPS = 4  # 0.512 s
_CHANGE_PENALTY = 1.0  # in cosine similarity, summed over steps


def decode_turns(similarities: np.ndarray) -> np.ndarray:
    """The speaker index at each step, from (steps, speakers): Viterbi decoding with a minimum turn length."""
    step_count = len(similarities)
    best_speakers = similarities.argmax(1)
    if (best_speakers == best_speakers[0]).all() or step_count < 2 * MIN_TURN_STEPS:
        return np.full(step_count, similarities.sum(0).argmax())
    # scores[end, speaker] is the best total for steps[:end] whose last turn is the speaker's and starts at starts[...].
    cumulative = np.cumsum(np.pad(similarities, ((1, 0), (0, 0))), 0)
    scores, starts = np.full(cumulative.shape, -np.inf), np.zeros(cumulative.shape, int)
    scores[MIN_TURN_STEPS] = cumulative[MIN_TURN_STEPS]
    for end in range(MIN_TURN_STEPS + 1, step_count + 1):
        start = end - MIN_TURN_STEPS
        continued = scores[end - 1] + similarities[end - 1]
        changed = scores[start].max() - _CHANGE_PENALTY + cumulative[end] - cumulative[start]
        scores[end], starts[end] = np.maximum(continued, changed), np.where(changed > continued, start, starts[end - 1])
    labels, end = np.empty(step_count, int), step_count
    while end:
        speaker = scores[end].argmax()
        labels[starts[end, speaker] : end], end = speaker, starts[end, speaker]
    return labels
