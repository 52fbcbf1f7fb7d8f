"""TextGrids as other programs write them."""

from pathlib import Path

from praatio import textgrid


def write_grid(path, tiers, form="long_textgrid", seconds=4.0):
    """`tiers` has a list of (start, end, label) for each name. A point tier is added."""
    grid = textgrid.Textgrid(0, seconds)
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, seconds))
    grid.addTier(textgrid.PointTier("tones", [(0.1, "H")], 0, seconds))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    grid.save(str(path), form, includeBlankSpaces=True)


def short_grid(intervals, start=0, end=4.0):
    """The text of one with the tier Bob, whose intervals are not checked."""
    rows = [f'{first}\n{last}\n"{text}"' for first, last, text in intervals]
    head = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{start}\n{end}\n<exists>\n1\n'
    return head + "\n".join([f'"IntervalTier"\n"Bob"\n{start}\n{end}\n{len(rows)}', *rows])
