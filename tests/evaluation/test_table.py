from pgchat.evaluation.table import render_table


def test_columns_that_any_system_has_are_shown_in_the_papers_order():
    systems = {
        "beam": {"div2": 0.25, "bleu4": 0.0125, "intervals": {"bleu4": (0.01, 0.015)}},
        "human": {"div2": 0.8},
    }
    assert render_table(systems).splitlines() == [
        "| System         |    BLEU-4 | Div-2 |",
        "| -------------- | --------: | ----: |",
        "| beam           |     1.25% | 0.250 |",
        "|   95% interval | 1.00–1.50 |       |",
        "| human          |           | 0.800 |",
    ]
