import argparse

from search.cli import describe, main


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


def lines_of(capsys, *arguments, status=0):
    assert main(["describe", *map(str, arguments)]) == status
    return {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}


def test_each_decision_is_shown_and_can_be_changed(save, capsys):
    path = save("1.200;01/02/2024;10115;90 min;a b\n950;03/02/2024;80331;<5 min;b\n")
    options = ["--no-header", "--labels", "x4", "--decimal", ",", "--date-order", "mdy"]
    assert {
        "x0 number 1.200 1200",
        "x1 date 01/02/2024 2024-01-02 2024-01-02 to 2024-03-02, month first",
        "x2 category 10115 10115 2 values",
        "x3 number 90 min 90 min in min, some marked <",
        "The decimal mark is a comma.",
        "Labels (tags in 'x4', split at ' ')",
    } <= lines_of(capsys, path, *options, "--kind", "x2=category", "--tag-separator", " ")


def test_the_columns_are_shown_though_a_label_is_wrong(data_dir, capsys):
    lines = lines_of(capsys, data_dir / "tox/tox21.csv.gz", "--labels", "NR-*,mol_id", status=2)
    assert "text 1 'smiles'" in lines
