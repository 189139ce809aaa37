; Many kernels in one call. It is entered like a kernel, and its first argument is a table that
; `planned.py` writes. The table's first number says where in it the calls start.
; A call is the kernel's address, its count of slots, and two numbers for each slot: one of our own
; slots, and what to add to that. An address of zero ends the table.

define void @explorer.sequence(ptr %thread, ptr %slots) {
entry:
  %table.at = getelementptr i64, ptr %slots, i64 1
  %table = load ptr, ptr %table.at
  %start = load i64, ptr %table
  %first = getelementptr i64, ptr %table, i64 %start
  br label %each
each:
  %call = phi ptr [%first, %entry], [%call.next, %run]
  %step = phi i64 [0, %entry], [%step.next, %run]
  %kernel = load ptr, ptr %call
  %status = call i64 @explorer.status(ptr %thread)
  %is.last = icmp eq ptr %kernel, null
  %has.stopped = icmp ne i64 %status, 0
  %is.over = or i1 %is.last, %has.stopped
  br i1 %is.over, label %over, label %run
run:
  %call.next = call ptr @make.call(ptr %thread, ptr %slots, ptr %call)
  %step.next = add i64 %step, 1
  br label %each
over:
  %has.failed = icmp sgt i64 %status, 0
  br i1 %has.failed, label %blame, label %done
blame:
  %failed = sub i64 %step, 1
  %high = shl i64 %failed, 32
  %both = or i64 %high, %status
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %state = load ptr, ptr %run.at
  store i64 %both, ptr %state
  br label %done
done:
  ret void
}

; Returns where the next call starts.
define internal ptr @make.call(ptr %thread, ptr %ours, ptr %call) noinline {
entry:
  %head = load {ptr, i64}, ptr %call
  %kernel = extractvalue {ptr, i64} %head, 0
  %count = extractvalue {ptr, i64} %head, 1
  %end = add i64 %count, 1
  %slots = alloca i64, i64 %end
  br label %each
each:
  %i = phi i64 [1, %entry], [%i.next, %fill]
  %pair.at = getelementptr {i64, i64}, ptr %call, i64 %i
  %is.full = icmp eq i64 %i, %end
  br i1 %is.full, label %run, label %fill
fill:
  %pair = load {i64, i64}, ptr %pair.at
  %which = extractvalue {i64, i64} %pair, 0
  %added = extractvalue {i64, i64} %pair, 1
  %base.at = getelementptr i64, ptr %ours, i64 %which
  %base = load i64, ptr %base.at
  %value = add i64 %base, %added
  %slot = getelementptr i64, ptr %slots, i64 %i
  store i64 %value, ptr %slot
  %i.next = add i64 %i, 1
  br label %each
run:
  call void %kernel(ptr %thread, ptr %slots)
  ret ptr %pair.at
}
