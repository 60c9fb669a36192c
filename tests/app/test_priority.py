import os
import sys
import threading

import pytest

from models.parallel import background, cores, parallel_map
from tests.app.calls import enrol, found, picture, search
from tests.app.stores import both_stores


@both_stores
def test_a_search_waits_neither_for_background_work_nor_for_a_writer(client):
    enrol(client, [picture(1)])
    gallery = client.app.state.service.gallery
    busy, released = threading.Barrier(cores() + 1), threading.Event()

    def fill_every_core():
        with background("embed"):
            parallel_map(lambda _: (busy.wait(), released.wait()), range(cores()))

    threading.Thread(target=fill_every_core).start()
    busy.wait()
    try:
        with gallery.writer, gallery.database.write():
            assert found(search(client, [picture(1)])) == [1]
    finally:
        released.set()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has niceness by thread")
def test_only_background_threads_give_way():
    ours = os.nice(0)
    with background("embed"):
        assert parallel_map(os.nice, [0]) == [min(ours + 10, 19)]
    assert parallel_map(os.nice, [0]) == [os.nice(0)] == [ours]
