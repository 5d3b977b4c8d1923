"""Rows of text as a table in Markdown, which also reads well in a terminal, or in LaTeX."""

import re
from collections.abc import Sequence

MARKUP = re.compile(r"[\\`*\[\]<>|~&$@]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])")  # an underscore in a word is plain
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, they would belong to the line break before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
)


def markdown_table(rows: Sequence[Sequence[str]], caption: str = "", names: int | None = 2) -> str:
    """The first `names` columns hold users' text, and stay text."""

    def text(words: str) -> str:
        return MARKUP.sub(r"\\\g<0>", _printable(words))

    cells = [[*map(text, row[:names]), *row[names or len(row) :]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
    return f"{lines}\n\n{text(caption)}".strip()


def latex_table(rows: Sequence[Sequence[str]], caption: str, names: int = 2) -> str:
    def text(words: str) -> str:
        return re.sub("-(?=-)", "-{}", _printable(words).translate(LATEX))

    def number(cell: str) -> str:
        cell = cell.replace("†", r"\dag")
        return "$" + cell.replace(" ±", r"{\scriptstyle\,\pm").replace("*", "^*") + "}$" if "±" in cell else cell

    header, *body = (" & ".join([*map(text, row[:names]), *map(number, row[names:])]) + r" \\" for row in rows)
    columns = "l" * names + "r" * (len(rows[0]) - names)
    return "\n".join(
        [
            r"\begin{table*} % needs \usepackage{booktabs,graphicx}",
            rf"\caption{{{text(caption)}}}",
            r"\centering\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *[r"\toprule", header, r"\midrule", *body, r"\bottomrule"],
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )


def _printable(words: str) -> str:
    """Line breaks, terminal codes and the undecodable bytes of a file's name are spelt out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in words)
