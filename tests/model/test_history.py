from lagscope.model.history import History

START = 1_800_000_000 // 3600 * 3600


def put(history, epoch, values):
    history.put(range(epoch, epoch + 1), {name: [value] for name, value in values.items()})


def test_zooming_out_loses_no_peak_and_no_dip():
    history = History()
    for second in range(7200):
        ops = 3 if second == 5000 else 400
        put(history, START + second, {"peak_ms": 900 if second == 77 else 4, "ops_min": ops})

    assert history.cells("peak_ms", START, 3600, 3) == [900, 4, None]
    assert history.cells("ops_min", START, 3600, 2) == [400, 3]


def test_a_revised_second_shows_at_every_zoom():
    history = History()
    put(history, START, {"stall_ms": 800})
    assert history.cells("stall_ms", START, 60, 1) == [800]

    put(history, START, {"stall_ms": 0})

    assert [history.cells("stall_ms", START, step, 1) for step in (1, 10, 60)] == [[0]] * 3


def test_old_detail_goes_and_its_peak_stays():
    history = History()
    put(history, START + 5, {"peak_ms": 900})
    put(history, START + 25, {"peak_ms": 4})

    history.forget(START + 86_400)
    assert history.finest_step(START) == 10
    assert history.cells("peak_ms", START, 10, 3) == [900, None, 4]

    history.forget(START + 8 * 86_400)
    assert history.cells("peak_ms", START, 10, 3) == [900] * 3


def test_detail_that_would_be_forgotten_is_left_out_and_changes_no_chart():
    end = START + 3 * 86_400
    histories = History(), History(expected_end=end)
    written = []
    for history in histories:
        count = 0
        for start in range(START, end, 40_003):
            for cells in history.cells_to_put(range(start, min(start + 40_003, end))):
                history.put(cells, {"peak_ms": [at + cells.step - 1 - START for at in cells]})
                count += len(cells)
            history.forget(min(start + 40_003, end))
        written.append(count)

    for step in (1, 10, 60, 3600):
        one, other = (each.cells("peak_ms", end - 72 * step, step, 72) for each in histories)
        assert one == other == list(range(end - START - 71 * step - 1, end - START, step))
    assert histories[0].finest_step(START) == histories[1].finest_step(START) == 60
    assert written[1] < written[0] / 3
