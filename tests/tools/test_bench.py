"""A benchmark's failed part costs the others nothing, and a resumed run measures it alone."""

from tools.bench.harness import Bench, Table
from tools.bench.results import Results


def test_a_failed_part_is_all_that_a_resumed_run_measures(tmp_path):
    measured = []

    def flaky(_):
        measured.append("flaky")
        if measured.count("flaky") == 1:
            raise OSError("no space left")
        return Table("Flaky", "", [])

    def sound(_):
        measured.append("sound")
        return Table("Sound", "", [])

    def run():
        results = Results(tmp_path, "example")
        bench = Bench("example", tmp_path, tmp_path, tmp_path, results=results)
        bench.record_parts(flaky, sound)
        return bench.failed, [table["title"] for table in results.tables()]

    assert run() == (["flaky"], ["Sound"])
    assert not Results(tmp_path, "example").is_finished()
    assert run() == ([], ["Flaky", "Sound"])
    assert measured == ["flaky", "sound", "flaky"]
    Results(tmp_path, "example").forget()
    assert run() == ([], ["Flaky", "Sound"])
    assert measured[3:] == ["flaky", "sound"]
