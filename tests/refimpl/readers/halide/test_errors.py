"""What is refused, and with which line."""

from textwrap import indent

import pytest

import nestproof
from refimpl.errors import InputError
from refimpl.ir.scoping import check_scoping
from refimpl.readers.halide import read_halide
from tests.refimpl.readers.halide.texts import ROWS, statement

COPY = "for (x, 0, res.extent.0) {\n res[x] = img[x]\n}"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gpu_block<CUDA> (b, 0, 4) {\n}", "'gpu_block' is not supported: it is a GPU loop"),
        ("for<Hexagon> (b, 0, 4) {\n}", "a loop on the device 'Hexagon'"),
        ("fork {\n} {\n}", "'fork' is not supported"),
        ("atomic (res, res.mutex) {\n}", "with a mutex"),
        ("allocate tile[int32 * 4] in AMXTile", "an allocation in AMXTile"),
        ('halide_print((char *)stringify("x"))', "'halide_print' is not supported"),
        ("let r = halide_do_parallel_tasks(1, 2)", "it belongs to asynchronous stages"),
        ("res[0] = int32((float32)fast_inverse_f32(2.000000f))", "differ from one processor to the next"),
        ("res[0] = int32(7_u8)", "only 21's text is supported"),
        ("res[0] = int32(float16(float64(img[0])))", "on some targets it rounds twice"),
        ("res[0] = int32((int16)widening_add(img[0], img[1]))", "'widening_add' gives int64 here, not int16"),
        ("res[0] = int32(int128(img[0]))", "the type 'int128' is not supported"),
        ("res[0] = (uint8)256", "256 is not a value of uint8"),
        ("res[0] = (uint8)1", "'res' holds int32, not uint8"),
        ("res[0] = gain + int32((uint8)gain)", "'gain' is uint8 here, and int32 elsewhere"),
        ("res[0] = lut[0]", "'lut' is not a buffer that is allocated or passed"),
        ("res[ramp(0, 1, 4)] = x8(0)", r"8 lane\(s\) cannot be stored in 4"),
        ("res[ramp(0, 1, 70000)] = x70000(0)", "the number of lanes exceeds the limit of 65,536"),
        ("res[img.stride.1] = 0", "this index of 'res' is not a sum of coordinates times its strides"),
        ("res[0] = min(1, 2, 3)", "'min' takes 2 operand"),
        ("res[0] = (1 + ]", "expected an expression, not ']'"),
        ("for (x, 0) {\n}", "a loop has a name, a minimum and an extent"),
        ("for (res.s0.x.rebased, 0, res.extent.0 + -1) {\n}", "as in the text of a later Halide"),
        ("free img", "'img' is freed, but not allocated"),
    ],
)
def test_a_refusal_names_its_cause_and_line(line, cause):
    text = statement(f"{COPY}\n{line}", {"img": ("int32", 2), "res": ("int32", 1)})
    with pytest.raises(InputError, match=cause) as caught:
        read_halide(text, "p.stmt")
    assert caught.value.position.line == text[: text.index(line)].count("\n") + 1


def test_an_embedded_buffer_is_refused():
    text = f"module name=p, target=x\nbuffer lut = {{...}}\nexternal func p (img, res) {{\n{statement(COPY)}}}"
    with pytest.raises(InputError, match=r"p\.stmt:2: 'buffer' is not supported: it is an embedded buffer"):
        read_halide(text, "p.stmt")


def test_a_text_that_is_cut_off_or_has_lost_a_line_is_an_input_error_or_a_whole_program():
    body = (
        "allocate t[uint8 * 4]\nlet row = img.stride.1\nt[ramp(0, 1, 4)] = img[ramp(row, 1, 4)]\nres[0] = t[1]\nfree t"
    )
    lines, refused = statement(body, ROWS).splitlines(), 0
    for n in range(1, len(lines)):
        for damaged in ("\n".join(lines[:n])[:-3], "\n".join(lines[:n] + lines[n + 1 :])):
            try:
                check_scoping(read_halide(damaged, "p.stmt"))
            except InputError as error:
                refused += error.position.file == "p.stmt"
    assert refused > len(lines)


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    text = f"module name=p, target=x86-64-linux\nexternal func p (img, res) {{\n{statement(COPY)}}}\n"
    coloured = indent(text, "\t").replace("let ", "\x1b[35;1mlet \x1b[0m").replace("\n", "\r\n")
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "p.stmt").write_text(text)
    (tmp_path / "p.txt").write_bytes(f"```\r\n{coloured}```".encode("utf-16"))
    assert str(nestproof.load(tmp_path / "p.txt")) == str(nestproof.load(tmp_path / "a" / "p.stmt"))
