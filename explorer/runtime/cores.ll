; Keeping workers off the caller's core.
; Linux often wakes a thread on the core of the thread that woke it, and leaves it there for many
; milliseconds. The two then take turns, which is slower than the caller alone.

; `sched_getcpu`, `sched_getaffinity` and `sched_setaffinity`; or null, on a system without them.
@explorer.placement = global [3 x ptr] zeroinitializer
@callers.core = internal global i32 -1

define internal i32 @own.core() noinline {
entry:
  %getcpu = load ptr, ptr @explorer.placement
  %is.known = icmp ne ptr %getcpu, null
  br i1 %is.known, label %ask, label %unknown
ask:
  %core = call i32 %getcpu()
  ret i32 %core
unknown:
  ret i32 -1
}

define internal void @note.callers.core() {
  %core = call i32 @own.core()
  store atomic i32 %core, ptr @callers.core monotonic, align 4
  ret void
}

; Forbidding its own core moves a thread at once. It is then free again to go wherever it was.
define internal void @leave.callers.core() noinline {
entry:
  %allowed = alloca [16 x i64]  ; a bit for each of 1,024 cores
  %core = call i32 @own.core()
  %callers = load atomic i32, ptr @callers.core monotonic, align 4
  %is.shared = icmp eq i32 %core, %callers
  %has.bit = icmp ult i32 %core, 1024
  %must.move = and i1 %is.shared, %has.bit
  br i1 %must.move, label %look, label %done
look:
  %functions = load [3 x ptr], ptr @explorer.placement
  %get = extractvalue [3 x ptr] %functions, 1
  %set = extractvalue [3 x ptr] %functions, 2
  %outcome = call i32 %get(i32 0, i64 128, ptr %allowed)
  %is.read = icmp eq i32 %outcome, 0
  br i1 %is.read, label %move, label %done
move:
  %number = zext i32 %core to i64
  %index = lshr i64 %number, 6
  %place = and i64 %number, 63
  %bit = shl i64 1, %place
  %word.at = getelementptr i64, ptr %allowed, i64 %index
  %word = load i64, ptr %word.at
  %others = xor i64 %word, %bit
  store i64 %others, ptr %word.at
  call i32 %set(i32 0, i64 128, ptr %allowed)  ; it is refused if there is no other core
  store i64 %word, ptr %word.at
  call i32 %set(i32 0, i64 128, ptr %allowed)
  br label %done
done:
  ret void
}
