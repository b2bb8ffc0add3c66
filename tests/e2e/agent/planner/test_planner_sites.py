"""Hand-written functions, and the points that the planner must choose in them.

A line's comment says what it is: a point of the `entry` or of an `exit`, or both (`whole`); an exit that is
a `tail` call; `dead` padding, which a pad or a point's room may use; or a `part`'s start. There must be no
other points, pads or parts. The rest of the comment is the code of the point's stub, if that is checked.
"""

import platform
import re
from collections import defaultdict

import pytest

from harness.plans import NO_HOOK, Refusal, plan, tool
from harness.programs import IS_EMULATED

pytestmark = pytest.mark.emulated
IS_ARM = IS_EMULATED or platform.machine() == "aarch64"

# `big` has room for a jump. `next` ends a description and starts another.
MACROS = r"""
.macro big; mov $1, %ecx; .endm
.macro enter_frame; push %rbx; .cfi_def_cfa_offset 16; .endm
.macro leave_frame; pop %rbx; .cfi_def_cfa_offset 8; .endm
.macro next; .cfi_endproc; .cfi_startproc; .endm
.macro apart; .cfi_endproc; .fill 200, 1, 0; .p2align 4, 0; .cfi_startproc; .endm
.macro table entries:vararg
    .pushsection .rodata; .p2align 2; 9: .irp entry, \entries; .long \entry - 9b; .endr; .long 0; .popsection
.endm
.macro switch; lea 9f(%rip), %rdx; movslq (%rdx, %rdi, 4), %rax; add %rdx, %rax; jmp *%rax; .endm
"""
# Ends the code that a relay's address is made of, so that none is likely to be had.
BARREN = ".cfi_endproc; .fill 8, 1, 0; .cfi_startproc; ud2"

X86_CASES = {
    "a tiny function has one site": "big # whole b901000000c3 \n ret",
    "endbr64 stays": "endbr64 \n big # whole \n ret",
    "a long instruction after pushes": """
        push %rbx; push %rbp
        big # entry b901000000e900000000
        call other; pop %rbp; pop %rbx; .p2align 4
        ret # exit
        .cfi_endproc
        .p2align 4 # dead
        .cfi_startproc; ret""",
    "a first call is redirected": "push %rax \n call other # entry e900000000 \n big # exit \n pop %rax; ret",
    "no point follows a store to the red zone": f"""
        mov %edi, -4(%rsp) # entry
        big; call other; .p2align 4
        big # exit
        ret; {BARREN}""",
    "a store to the frame can be passed": """
        sub $8, %rsp; mov %edi, (%rsp)
        big # entry
        call other
        big # exit
        add $8, %rsp; ret""",
    "an exit may copy a store": "big # entry \n call other; .p2align 4 \n movl $1, (%rdi) # exit \n ret",
    "but not one that may commit a restartable sequence": f"""
        lea 9f(%rip), %rax # entry
        mov %rax, (%rsi); 1: call other; .p2align 4; movl $1, (%rdi)
        ret # exit
        .pushsection .data; .p2align 5; 9: .quad 0, 1b, 0, 0; .popsection; {BARREN}""",
    "an exit starts after the last target": """
        big # entry
        jz 1f; big
        1: xor %eax, %eax # exit
        rep ret # exit
        .cfi_endproc; .fill 8, 1, 0x50; .cfi_startproc; ud2""",
    "a loop at the entry": ("1: big; dec %edi; jnz 1b; ret", Refusal.LOOP_AT_ENTRY),
    "a loop after endbr64": ("endbr64; 1: big; dec %edi; jnz 1b; ret", Refusal.LOOP_AT_ENTRY),
    "a loop into the prologue": "push %rbx # entry \n 1: big; jnz 1b \n big # exit \n pop %rbx; ret",
    "a tail call of itself": """
        1: big # entry
        push %rbx; call other; .p2align 4; pop %rbx
        {disp32} jmp 1b # tail""",
    "a conditional tail call": """
        big # entry
        jz other # tail 0f8405000000e900000000e900000000
        big # exit
        ret $8""",
    "a tail call through a pointer": "big # entry \n jz 1f; ud2 \n 1: big # tail b901000000ffe0 \n jmp *%rax",
    "no exit": "big # entry \n push %rax; call other",
    "a cold part that returns, and jumps back": """
        big # entry
        enter_frame; jz 2f; big
        1: big # exit
        leave_frame; ret
        apart; .cfi_def_cfa_offset 16
        2: jnz 1b # part
        big # exit
        leave_frame; ret""",
    "a cold part with no frame": """
        big # entry
        jz 2f; big
        1: big # exit
        ret; apart
        2: big # part
        jmp 1b""",
    "a jump table leads past a point": """
        big # entry
        switch; table 1f, 2f
        1: big; .p2align 4
        2: mov $1, %eax # exit
        ret""",
    "a cold part that only a table leads to": """
        big # entry
        enter_frame; switch; table 1f, 2f
        1: big # exit
        leave_frame; ret
        apart; .cfi_def_cfa_offset 16
        2: jnz 1b # part
        big # exit
        leave_frame; ret""",
    "a table leads to padding": """
        push %rbx # entry
        0: switch; table 1f, 2f, 0b
        1: .p2align 5
        2: big # exit
        pop %rbx; ret""",
    "a computed goto": """
        lea 9f(%rip), %rdx # entry
        enter_frame; jmp *(%rdx, %rdi, 8)
        .pushsection .data.rel.ro; .p2align 3; 9: .quad 1f, 2f, 0; .popsection
        1: big; .p2align 4
        2: big # exit
        leave_frame; ret""",
    "an exception lands past a point": """
        .cfi_lsda 0x1b, 9f
        0: big # entry
        1: call other; 2: big; .p2align 4
        3: big # exit
        ret
        .pushsection .rodata; 9: .byte 0xff, 0xff, 1, 4
        .uleb128 1b - 0b, 2b - 1b, 3b - 0b, 0; .popsection""",
    "padding inside gives pads": """
        xor %eax, %eax # entry
        1: jz 2f; jmp 1b
        .p2align 4 # dead
        2: big # exit
        ret""",
    "nops that are run give none": "xor %eax, %eax # entry \n 1: jz 1b; .p2align 4 \n big # exit \n ret",
    "nor does what a neighbour runs through": """
        xor %eax, %eax # entry
        1: jz 1b; ud2; next; big
        .cfi_endproc; .p2align 5; .cfi_startproc; ret""",
    "a neighbour's padding gives pads": """
        xor %eax, %eax # entry
        1: jz 1b; ud2; next; big; ud2
        .cfi_endproc
        .p2align 5 # dead
        .cfi_startproc; ret""",
    "short nops before a function are its own": """
        xor %eax, %eax # entry
        1: jz 1b; ud2
        .cfi_endproc; .fill 10, 1, 0x90; .cfi_startproc; ret""",
    "each way into a short ending is a site": f"""
        big # entry
        push %rbx; jz 2f
        big # exit b9010000005bc3
        jmp 1f
        2: .p2align 4; big # exit
        1: pop %rbx; ret; {BARREN}""",
    "a branch that goes on into a short ending is its site": """
        big # entry
        1: jz 1b # exit 7505e900000000c3
        ret; .cfi_endproc; .byte 0, 0x50, 0, 0, 0; .cfi_startproc; ud2""",
    "but not if that slows a loop for little gain": """
        big # entry
        1: {disp32} jz 1b
        ret # exit
        .cfi_endproc; .fill 8, 1, 0x20; .cfi_startproc; ud2""",
    "a jump over lock": "big # entry \n jz 1f + 1; 1: lock incl (%rdi) \n big # exit \n ret",
    "a jump into an instruction": ("big; jz 1f + 1; 1: big; ret", Refusal.UNDECODABLE),
    "data that is no instruction": ("big; ret; .byte 6", Refusal.UNDECODABLE),
    "data that looks like an exit": (
        "lea 1f(%rip), %rax # entry \n call other; 1: ret",
        Refusal.UNCLEAR_EXIT,
    ),
    "it runs on into the next": ("big # entry \n big; next; ret", Refusal.UNCLEAR_EXIT),
    "it switches stacks": ("big # entry \n mov %rdi, %rsp; ret", Refusal.UNCLEAR_EXIT),
    "it returns twice": ("big # entry \n pop %rdi; syscall; push %rdi; ret", Refusal.UNCLEAR_EXIT),
    "it jumps through the red zone": ("big # entry \n jmp *-8(%rsp)", Refusal.UNCLEAR_EXIT),
    "an aligned frame": """
        big # entry
        push %rbp; mov %rsp, %rbp; and $-32, %rsp; call other
        .p2align 4; big # exit
        leave; ret""",
    "a signal's return": (".cfi_signal_frame; mov $15, %eax; syscall", Refusal.PART),
    "a thread's start": (".cfi_undefined rip; big; call other; hlt", Refusal.PART),
    "a part": (".cfi_def_cfa_offset 16; big; leave_frame; ret", Refusal.PART),
    "a linker's stubs": ("jmp *slot(%rip); xchg %ax, %ax; jmp *slot(%rip)", Refusal.PART),
    "the compiler's hooks": (
        "push %rax; call __cyg_profile_func_enter@plt; pop %rax; ret",
        Refusal.HAS_HOOKS,
    ),
    "a sled": (".byte 0xeb, 9; nopw 512(%rax, %rax); ret", Refusal.HAS_HOOKS),
}

ARM_CASES = {
    "a tiny function has one site": "bti c \n add x0, x0, #1 # whole 00040091c0035fd6 \n ret",
    "signing stays": """
        paciasp
        stp x29, x30, [sp, #-32]! # entry fd7bbea900000014
        mov x29, sp; bl other; ldp x29, x30, [sp], #32; autiasp
        ret # exit""",
    "a literal's load stays": """
        ldr x1, slot
        cbz x0, 1f # entry 400000b40000001400000014
        nop
        1: ret # exit""",
    "a conditional tail call": "adrp x1, slot # entry \n tbz x0, #3, other # tail \n ret # exit",
    "a tail call through a pointer": "sub sp, sp, #16 # entry \n bl other; add sp, sp, #16 \n br x16 # tail",
    "a switch": """
        cmp x0, #1 # entry
        adr x1, 1f; add x1, x1, w0, sxtb #2; br x1
        1: ret # exit
        b other # tail""",
    "a frame of any size": """
        stp x29, x30, [sp, #-16]! # entry
        mov x29, sp; sub sp, sp, x0; bl other; mov sp, x29; ldp x29, x30, [sp], #16
        ret # exit""",
    "a loop at the entry": ("bti c; 1: subs x0, x0, #1; b.ne 1b; ret", Refusal.LOOP_AT_ENTRY),
    "it switches stacks": ("mov x2, x0 # entry \n mov sp, x0; ret", Refusal.UNCLEAR_EXIT),
    "it returns elsewhere": ("mov x2, x0 # entry \n ret x2", Refusal.UNCLEAR_EXIT),
    "the compiler's hooks": ("str x30, [sp, #-16]!; bl __cyg_profile_func_enter; brk #0", Refusal.HAS_HOOKS),
}
CASES = {
    name: case if isinstance(case, tuple) else (case, Refusal.NONE)
    for name, case in (ARM_CASES if IS_ARM else X86_CASES).items()
}
MARK = re.compile(r"(.*?)([^;]*) # (entry|exit|whole|tail|dead|part) ?(\w*) *$")


def assembly_of(number, text):
    """Labels the last statement of each marked line, at both its ends."""
    lines = [f".p2align 6, 0; .type f{number}, %function; f{number}: .cfi_startproc"]
    for index, line in enumerate(text.splitlines()):
        if found := MARK.match(line):
            label = f"m{number}_{index}_{found[3]}_{found[4]}"
            line = f"{found[1]} {label}: {found[2]}; end_{label}:"
        lines.append(line)
    return "\n".join([*lines, ".cfi_endproc; .fill 256, 1, 0\n"])


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """Each case's plan, and the labels."""
    source = tmp_path_factory.mktemp("sites") / "cases.s"
    functions = "".join(assembly_of(number, text) for number, (text, _) in enumerate(CASES.values()))
    others = "other: .cfi_startproc; ret; .cfi_endproc; .p2align 3, 0; slot: .quad 0\n"
    source.write_text(("" if IS_ARM else MACROS) + ".text\n" + functions + others)
    library = source.with_suffix(".so")
    tool("gcc", "-shared", "-nostdlib", "-Wl,--eh-frame-hdr", source, "-o", library)
    labels = {name: int(at, 16) for at, name in re.findall(r"^(\w+) . (\w+)", tool("nm", library), re.M)}
    offsets = [labels[f"f{number}"] for number in range(len(CASES))]
    return dict(zip(CASES, plan(library, *offsets).functions, strict=True)), labels


def kind_of(point):
    if point["site"] == 0:
        return "entry" if point["hook_at"] == NO_HOOK else "whole"
    return "tail" if point["is_tail_call"] else "exit"


@pytest.mark.parametrize("name", CASES)
def test_case(planned, name):
    got, labels = planned[0][name], planned[1]
    marked, codes = defaultdict(set), {}
    for label, offset in labels.items():
        if label.startswith(f"m{list(CASES).index(name)}_"):
            _, _, kind, codes[offset] = label.split("_")
            marked[kind] |= set(range(offset, labels[f"end_{label}"])) if kind == "dead" else {offset}
    dead, parts = marked.pop("dead", set()), marked.pop("part", set())

    assert Refusal(got["refusal"]) == CASES[name][1]
    points = {(kind_of(point), point["offset"]) for point in got["points"]}
    assert points == {(kind, offset) for kind in marked for offset in marked[kind]}
    assert set(got["parts"]) == parts
    assert {pad + byte for pad in got["pads"] for byte in range(5)} <= dead
    assert bool(got["pads"]) == name.endswith("gives pads")
    for point in got["points"]:
        assert set(range(point["offset"] + point["copied"], point["offset"] + point["room"])) <= dead
        assert codes[point["offset"]] in ("", point["code"])
