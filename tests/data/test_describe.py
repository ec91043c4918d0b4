import argparse

from search.commands import describe


def test_describe(tmp_path, capsys):
    path = tmp_path / "songs.csv"
    path.write_text("length,mood,tags\n1,calm,pop|jazz\n2,wild,pop\n2,wild,\n4,calm,\x1b[2J\n")
    parser = argparse.ArgumentParser()
    describe.add_arguments(parser)
    describe.run(parser.parse_args([str(path), "--labels", "tags"]))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "songs: 4 rows, 2 features, 3 labels"
    assert {
        "Cardinality 1.000 labels a row",
        "Density 0.333",
        "Rows without a label 1",
        "Repeated rows 1",
        "number 1 'length'",
        "category 1 'mood'",
        "pop 2 50.0%",
        r"\x1b[2J 1 25.0%",
        r"Rare (fewer than 5 rows): 'pop', '\x1b[2J', 'jazz'",
    } <= set(lines)
