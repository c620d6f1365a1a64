"""`evaluate`'s scores as tables."""

from collections.abc import Mapping

from elit_bert.escaping import visible


def format_scores(scores: Mapping[str, float]) -> str:
    """A key such as `label:nsubj:f` is a table's name, a row and a column."""
    plain = {metric: score for metric, score in scores.items() if ":" not in metric}
    size = max(map(len, plain))
    lines = [f"{metric.upper():<{size}}  {score:6.2f}" for metric, score in plain.items()]
    tables: dict[str, dict[str, dict[str, float]]] = {}
    for key in (key for key in scores if key not in plain):
        table, _, rest = key.partition(":")
        row, _, column = rest.rpartition(":")
        tables.setdefault(table, {}).setdefault(visible(row), {})[column] = scores[key]
    for table, rows in tables.items():
        size, columns = max(map(len, [table, *rows])), next(iter(rows.values()))
        lines += ["", f"{table:<{size}}" + "".join(f"{column:>9}" for column in columns)]
        for row, cells in rows.items():
            shown = (
                _cell(value, (table, name) == ("against", "p")) for name, value in cells.items()
            )
            lines.append(f"{row:<{size}}{''.join(shown)}")
    return "\n".join(lines)


def _cell(value: float, is_p_value: bool) -> str:
    return f"{value:9d}" if isinstance(value, int) else f"{value:9.{4 if is_p_value else 2}f}"
