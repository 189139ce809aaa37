"""The few functions that every piece may call, written in LLVM IR. All are inlined."""

from explorer.codegen import abi

STATUS_SLOTS = 2 + abi.MOST_VALUES  # the fault's number, the piece's, and the fault's values

_COPIES = "".join(
    f"  %from{n} = getelementptr i64, ptr %thread, i64 {abi.THREAD_VALUES + n}\n"
    f"  %value{n} = load i64, ptr %from{n}\n"
    f"  %to{n} = getelementptr i64, ptr %status, i64 {2 + n}\n"
    f"  store i64 %value{n}, ptr %to{n}\n"
    for n in range(abi.MOST_VALUES)
)

# The first thread to fail fills in the status record. A trap would leave the device unusable.
_FAIL = f"""
define internal void @explorer.fail(ptr %thread, i64 %fault) alwaysinline {{
  %status = load ptr, ptr %thread
  %swap = cmpxchg ptr %status, i64 0, i64 %fault monotonic monotonic
  %is_first = extractvalue {{i64, i1}} %swap, 1
  br i1 %is_first, label %report, label %done
report:
  %number = getelementptr i64, ptr %thread, i64 1
  %piece = load i64, ptr %number
  %where = getelementptr i64, ptr %status, i64 1
  store i64 %piece, ptr %where
{_COPIES}  br label %done
done:
  ret void
}}
"""

# LLVM's own `frem` for this target rounds. Each turn here takes off the largest y * 2**k that
# fits, which is exact, and one turn is needed for each bit of the quotient at most.
_FMOD = """
define internal double @explorer.fmod(double %x, double %y) alwaysinline {
entry:
  %x.bits = bitcast double %x to i64
  %y.bits = bitcast double %y to i64
  %top.bits = and i64 %x.bits, 9223372036854775807
  %bottom.bits = and i64 %y.bits, 9223372036854775807
  %top = bitcast i64 %top.bits to double
  %bottom = bitcast i64 %bottom.bits to double
  %is_finite = fcmp olt double %top, 0x7FF0000000000000
  %is_nonzero = fcmp ogt double %bottom, 0.0
  %is_defined = and i1 %is_finite, %is_nonzero
  br i1 %is_defined, label %grow, label %undefined
grow:
  %small = phi double [%bottom, %entry], [%doubled, %grow]
  %doubled = fadd double %small, %small
  %fits = fcmp ole double %doubled, %top
  br i1 %fits, label %grow, label %shrink
shrink:
  %step = phi double [%small, %grow], [%halved, %shrink]
  %left = phi double [%top, %grow], [%rest, %shrink]
  %goes = fcmp oge double %left, %step
  %less = fsub double %left, %step
  %rest = select i1 %goes, double %less, double %left
  %halved = fmul double %step, 0.5
  %more = fcmp ogt double %step, %bottom
  br i1 %more, label %shrink, label %done
done:
  %rest.bits = bitcast double %rest to i64
  %sign = and i64 %x.bits, -9223372036854775808
  %signed = or i64 %rest.bits, %sign
  %result = bitcast i64 %signed to double
  ret double %result
undefined:
  ret double 0x7FF8000000000000
}
"""

SUPPORT = {"explorer.fail": _FAIL, "explorer.fmod": _FMOD}
