import threading
from itertools import count, islice

import pytest

from victor_edge.runtime.batches import consume_as_available, map_in_parallel

ERROR = "ERROR_CLASSIFICATION"


def test_a_batch_gives_what_a_loop_gives(open_edge):
    texts = [f"KeyError in job {n // 2}" for n in range(30)]
    questions = [([ERROR], text) for text in texts] + [([ERROR], {"wrong": "key"})]
    batched, looped = (open_edge(effort="network", confidence_threshold=0) for _ in range(2))
    expected = [looped.classify_many_sync(*question) for question in questions]
    assert [(r.output, r.source, r.error) for [r] in batched.classify_batch(questions)] == [
        (r.output, r.source, r.error) for [r] in expected
    ]


def test_items_run_side_by_side_and_an_endless_input_is_read_lazily():
    both = threading.Barrier(2)

    def square(number):
        if number < 2:
            both.wait(60)
        return number * number

    assert list(islice(map_in_parallel(square, count(), 2), 4)) == [0, 1, 4, 9]


def test_every_item_is_consumed_in_order_and_a_failure_stops_the_reading():
    seen = []
    consume_as_available(range(1000), seen.extend)
    assert seen == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        consume_as_available(count(), lambda items: 1 / 0)
