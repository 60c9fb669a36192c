import threading

import pytest

from models.parallel import cores, parallel_map


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_each_task_runs_once_and_keeps_its_place(count):
    ran = []
    assert parallel_map(lambda n: ran.append(n) or -n, range(count)) == [-n for n in range(count)]
    assert sorted(ran) == list(range(count))


def test_the_caller_and_the_pool_fill_every_core():
    together = threading.Barrier(cores(), timeout=60)

    def meet(_):
        together.wait()
        return threading.get_ident()

    threads = parallel_map(meet, range(cores()))
    assert threads[0] == threading.get_ident()
    assert len(set(threads)) == cores()


def test_a_task_may_spread_its_own_work():
    sums = parallel_map(lambda n: sum(parallel_map(abs, range(-n, 0))), range(20))
    assert sums == [n * (n + 1) // 2 for n in range(20)]


@pytest.mark.parametrize("bad", [0, 1, 9])
def test_any_task_s_error_reaches_the_caller(bad):
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - bad), range(10))
