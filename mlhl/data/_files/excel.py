"""Excel and OpenDocument workbooks."""

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mlhl.data._cells import as_text
from mlhl.data._files.contents import Contents, as_file, check_archive
from mlhl.data._files.grid import HEAD_ROWS, find_header, to_sheet
from mlhl.data._files.objects import from_objects
from mlhl.data._files.request import Request
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError


def read_excel(contents: Contents, source: str, request: Request) -> Sheet:
    """Read a workbook's largest visible sheet. Its numbers and dates keep their types."""
    check_archive(contents, source)
    try:
        book = CalamineWorkbook.from_filelike(as_file(contents))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        pages = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        page = max(pages, key=lambda page: page.height * page.width)
    except (CalamineError, ValueError) as error:
        raise InputError(f"{source} is not a workbook that can be read: {error}.") from error
    rows = page.to_python(skip_empty_area=True)
    above = page.start[0] if page.start else 0
    head = [list(map(as_text, row)) for row in rows[:HEAD_ROWS]]
    header = find_header(head, source, request)
    first = header.start + header.named
    arrays = [
        from_objects([None if row[j] == "" else row[j] for row in rows[first:]])
        for j in range(len(header.cells))
    ]
    top = above + header.start + 1
    sheet = to_sheet(header, top, arrays, source, lambda row: above + first + row + 1, request)
    if len(book.sheet_names) > 1:
        sheet.notes.insert(0, f"Only the largest visible sheet, {page.name!r}, was read.")
    return sheet
