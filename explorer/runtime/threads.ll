; What running kernels share: failure, interruption, scratch memory and the pool of workers.
; It is written in LLVM IR so that explorer needs no C compiler. `codegen/abi.py` is the other side.

; One call from Python. The first failure sets its status: a fault's number, or -1 if a signal
; handler raised.
;             0 status  1 threads  2 Python's state  3 last look at signals  4 the fault's values
%Run = type { i64,      i64,       ptr,              i64,                    [8 x i64] }
;                0 fuel  1 depth  2 run  3 is the caller  4 its seat, while alone  5 values   6 shelves
%Thread = type { i64,    i64,     ptr,   i64,             ptr,                     [8 x i64], ptr }
; Scratch that a thread has finished with: for each power of two, a list of blocks of that size.
; The system would take their pages back, and a kernel would pay for new ones in every call.
%Shelves = type [27 x ptr]
; A parallel loop. Its iterations are cut into one stretch for each thread. A thread starts on its
; own, so it finds in its cache what it wrote in the loop before, and then helps with the others.
;             0 claimed  1 trips  2 share  3 task  4 closure  5 run  6 depth  7 has workers  8 threads
%Job = type { ptr,       i64,     i64,     ptr,    ptr,       ptr,   i64,     i64,           i64 }
%Claimed = type [8 x i64]  ; how much of a stretch is taken, alone in a cache line
; One thread's place in a job.
;              0 job  1 stretch  2 stretches left  3 end of its last share
%Seat = type { ptr,   i64,       i64,              i64 }
;                0 lock to sleep on  1 is asleep
%Worker = type { ptr,                i64 }
; The door holds the number of free seats in its high half, and of workers inside in its low half.
;              0 is taken  1 door  2 job  3 workers
%Pool = type { i64,        i64,    ptr,   [256 x %Worker] }

@explorer.pool = global %Pool zeroinitializer, align 64
@explorer.clock = global i32 0  ; the system's number for its monotonic clock
@explorer.secure = global ptr null  ; a function of `loader.py`
@three.numbers = private constant [4 x i8] c"LLL\00"

define i64 @explorer.status(ptr %thread) {
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %run = load ptr, ptr %run.at
  %status = load atomic i64, ptr %run monotonic, align 8
  ret i64 %status
}

define void @explorer.fail(ptr %thread, i64 %fault) noinline {
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %run = load ptr, ptr %run.at
  %swap = cmpxchg ptr %run, i64 0, i64 %fault seq_cst seq_cst
  %is.first = extractvalue {i64, i1} %swap, 1
  br i1 %is.first, label %report, label %done
report:
  %from = getelementptr %Thread, ptr %thread, i64 0, i32 5
  %to = getelementptr %Run, ptr %run, i64 0, i32 4
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 64, i1 false)
  br label %done
done:
  ret void
}

; Whether the slots hold the right sizes. A row of the table has a slot, its size, and a fault.
define i1 @explorer.sizes(ptr %thread, ptr %slots, ptr %table, i64 %rows) {
entry:
  br label %each
each:
  %i = phi i64 [0, %entry], [%i.next, %next]
  %row.at = getelementptr [3 x i64], ptr %table, i64 %i
  %row = load [3 x i64], ptr %row.at
  %slot = extractvalue [3 x i64] %row, 0
  %wanted = extractvalue [3 x i64] %row, 1
  %size.at = getelementptr i64, ptr %slots, i64 %slot
  %size = load i64, ptr %size.at
  %agrees = icmp eq i64 %size, %wanted
  br i1 %agrees, label %next, label %wrong
next:
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %rows
  br i1 %more, label %each, label %right
right:
  ret i1 true
wrong:
  %value.at = getelementptr %Thread, ptr %thread, i64 0, i32 5
  store i64 %size, ptr %value.at
  %fault = extractvalue [3 x i64] %row, 2
  call void @explorer.fail(ptr %thread, i64 %fault)
  ret i1 false
}

; Called when a thread's fuel runs out. Says whether it must stop.
define i1 @explorer.poll(ptr %thread) {
entry:
  %time = alloca [2 x i64]
  store i64 2000000, ptr %thread
  %seat.at = getelementptr %Thread, ptr %thread, i64 0, i32 4
  %seat = load ptr, ptr %seat.at
  store ptr null, ptr %seat.at
  %is.alone = icmp ne ptr %seat, null
  br i1 %is.alone, label %recruit, label %who
recruit:
  call void @recruit(ptr %seat)
  br label %who
who:
  %is.caller.at = getelementptr %Thread, ptr %thread, i64 0, i32 3
  %is.caller = load i64, ptr %is.caller.at
  %is.worker = icmp eq i64 %is.caller, 0
  br i1 %is.worker, label %done, label %when
when:
  ; Taking the GIL may mean waiting for another thread, so do it only about every 67 ms.
  %clock = load i32, ptr @explorer.clock
  call i32 @clock_gettime(i32 %clock, ptr %time)
  %seconds = load i64, ptr %time
  %nanoseconds.at = getelementptr i64, ptr %time, i64 1
  %nanoseconds = load i64, ptr %nanoseconds.at
  %whole = shl i64 %seconds, 4
  %part = lshr i64 %nanoseconds, 26
  %now = add i64 %whole, %part
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %run = load ptr, ptr %run.at
  %last.at = getelementptr %Run, ptr %run, i64 0, i32 3
  %last = load i64, ptr %last.at
  store i64 %now, ptr %last.at
  %is.later = icmp ne i64 %now, %last
  %has.begun = icmp ne i64 %last, 0
  %so.far = call i64 @explorer.status(ptr %thread)
  %is.calm = icmp sge i64 %so.far, 0
  %is.time = and i1 %is.later, %has.begun
  %is.due = and i1 %is.time, %is.calm
  br i1 %is.due, label %signals, label %done
signals:
  %state.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %state = load ptr, ptr %state.at
  call void @PyEval_RestoreThread(ptr %state)
  %outcome = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %raised = icmp ne i32 %outcome, 0
  br i1 %raised, label %interrupted, label %done
interrupted:
  store atomic i64 -1, ptr %run seq_cst, align 8
  br label %done
done:
  %status = call i64 @explorer.status(ptr %thread)
  %must.stop = icmp ne i64 %status, 0
  ret i1 %must.stop
}

; A block is an address and a capacity. Returns `wanted` bytes of it, aligned to 64, or null.
define ptr @explorer.reserve(ptr %thread, ptr %block, double %wanted) {
entry:
  %is.possible = fcmp olt double %wanted, 0x42F0000000000000  ; 2**48
  br i1 %is.possible, label %compare, label %refuse
compare:
  %bytes = fptosi double %wanted to i64
  %padded = add i64 %bytes, 64
  %capacity.at = getelementptr i64, ptr %block, i64 1
  %capacity = load i64, ptr %capacity.at
  %fits = icmp ule i64 %padded, %capacity
  br i1 %fits, label %align, label %grow
grow:
  call void @explorer.release(ptr %thread, ptr %block)
  %shelf = call ptr @shelf.for(ptr %thread, i64 %padded)
  %has.shelf = icmp ne ptr %shelf, null
  br i1 %has.shelf, label %look, label %ask
look:
  %power = call i64 @power.for(i64 %padded)
  %rounded = shl i64 1, %power
  %top = load ptr, ptr %shelf
  %is.stocked = icmp ne ptr %top, null
  br i1 %is.stocked, label %reuse, label %ask
reuse:
  %below = load ptr, ptr %top
  store ptr %below, ptr %shelf
  br label %keep
ask:
  %asked = phi i64 [%padded, %grow], [%rounded, %look]
  %fresh = call ptr @allocate(ptr %thread, i64 %asked)
  br label %keep
keep:
  %new = phi ptr [%top, %reuse], [%fresh, %ask]
  %size = phi i64 [%rounded, %reuse], [%asked, %ask]
  store ptr %new, ptr %block
  store i64 %size, ptr %capacity.at
  br label %align
align:
  %start = load i64, ptr %block
  %past = add i64 %start, 63
  %aligned = and i64 %past, -64  ; null stays null
  %address = inttoptr i64 %aligned to ptr
  ret ptr %address
refuse:
  ret ptr null
}

; `malloc` promises more than the system has, so Python is asked about every large block.
define internal ptr @allocate(ptr %thread, i64 %bytes) noinline optnone {
entry:
  %block = call ptr @malloc(i64 %bytes)
  %exists = icmp ne ptr %block, null
  %is.large = icmp ugt i64 %bytes, 2097152
  %must.ask = and i1 %exists, %is.large
  br i1 %must.ask, label %ask, label %grant
ask:
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %run = load ptr, ptr %run.at
  %secure = load ptr, ptr @explorer.secure
  %gil = call i32 @PyGILState_Ensure()
  %answer = call ptr (ptr, ptr, ...) @_PyObject_CallFunction_SizeT(ptr %secure, ptr @three.numbers, ptr %block, i64 %bytes, ptr %run)
  call void @Py_DecRef(ptr %answer)
  call void @PyGILState_Release(i32 %gil)
  %fits = icmp eq ptr %answer, @_Py_TrueStruct
  br i1 %fits, label %grant, label %refuse
grant:
  ret ptr %block
refuse:
  call void @free(ptr %block)
  ; Only the caller's thread runs signal handlers, and only it keeps an exception.
  %is.caller.at = getelementptr %Thread, ptr %thread, i64 0, i32 3
  %is.caller.64 = load i64, ptr %is.caller.at
  %is.caller = icmp ne i64 %is.caller.64, 0
  %raised = icmp eq ptr %answer, null
  %is.interrupted = and i1 %raised, %is.caller
  br i1 %is.interrupted, label %interrupted, label %done
interrupted:
  store atomic i64 -1, ptr %run seq_cst, align 8
  br label %done
done:
  ret ptr null
}

define void @explorer.release(ptr %thread, ptr %block) {
entry:
  %fields = load {ptr, i64}, ptr %block
  %address = extractvalue {ptr, i64} %fields, 0
  %capacity = extractvalue {ptr, i64} %fields, 1
  %shelf = call ptr @shelf.for(ptr %thread, i64 %capacity)
  %has.shelf = icmp ne ptr %shelf, null
  %exists = icmp ne ptr %address, null
  %is.kept = and i1 %has.shelf, %exists
  br i1 %is.kept, label %keep, label %return
keep:
  %top = load ptr, ptr %shelf
  store ptr %top, ptr %address
  store ptr %address, ptr %shelf
  ret void
return:
  call void @free(ptr %address)
  ret void
}

; Null if blocks of this size are too large to keep, or the thread has no shelves.
define internal ptr @shelf.for(ptr %thread, i64 %bytes) {
  %shelves.at = getelementptr %Thread, ptr %thread, i64 0, i32 6
  %shelves = load ptr, ptr %shelves.at
  %power = call i64 @power.for(i64 %bytes)
  %shelf = getelementptr %Shelves, ptr %shelves, i64 0, i64 %power
  %has.shelves = icmp ne ptr %shelves, null
  %is.modest = icmp ult i64 %power, 27
  %fits = and i1 %has.shelves, %is.modest
  %found = select i1 %fits, ptr %shelf, ptr null
  ret ptr %found
}

define internal i64 @power.for(i64 %bytes) {
  %last = sub i64 %bytes, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 false)
  %power = sub i64 64, %zeros
  ret i64 %power
}

; The next share of a job's iterations. It is empty when none is left, or the run has failed.
define [2 x i64] @explorer.claim(ptr %seat) {
entry:
  %place = load %Seat, ptr %seat
  %job = extractvalue %Seat %place, 0
  %own = extractvalue %Seat %place, 1
  %untried = extractvalue %Seat %place, 2
  %fields = load %Job, ptr %job
  %claimed = extractvalue %Job %fields, 0
  %trips = extractvalue %Job %fields, 1
  %share = extractvalue %Job %fields, 2
  %run = extractvalue %Job %fields, 5
  %threads = extractvalue %Job %fields, 8
  %last = sub i64 %trips, 1
  %shorter = udiv i64 %last, %threads
  %length = add i64 %shorter, 1
  %status = load atomic i64, ptr %run monotonic, align 8
  %is.fine = icmp eq i64 %status, 0
  br i1 %is.fine, label %try, label %none
try:
  %turn = phi i64 [%own, %entry], [%turn.next, %move]
  %left = phi i64 [%untried, %entry], [%left.next, %move]
  %stretch = urem i64 %turn, %threads
  %count.at = getelementptr %Claimed, ptr %claimed, i64 %stretch
  %count = atomicrmw add ptr %count.at, i64 %share monotonic
  %start = mul i64 %stretch, %length
  %stop = add i64 %start, %length
  %limit = call i64 @llvm.umin.i64(i64 %stop, i64 %trips)
  %first = add i64 %start, %count
  %is.free = icmp ult i64 %first, %limit
  br i1 %is.free, label %take, label %move
move:
  %turn.next = add i64 %stretch, 1
  %left.next = sub i64 %left, 1
  %has.more = icmp sgt i64 %left.next, 0
  br i1 %has.more, label %try, label %none
take:
  %past = add i64 %first, %share
  %end = call i64 @llvm.umin.i64(i64 %past, i64 %limit)
  %place.1 = insertvalue %Seat %place, i64 %stretch, 1
  %place.2 = insertvalue %Seat %place.1, i64 %left, 2
  %place.3 = insertvalue %Seat %place.2, i64 %end, 3
  store %Seat %place.3, ptr %seat
  %half = insertvalue [2 x i64] poison, i64 %first, 0
  %both = insertvalue [2 x i64] %half, i64 %end, 1
  ret [2 x i64] %both
none:
  ret [2 x i64] zeroinitializer
}

define internal void @sit(ptr %seat, ptr %job, i64 %stretch) {
  %threads.at = getelementptr %Job, ptr %job, i64 0, i32 8
  %threads = load i64, ptr %threads.at
  %place.0 = insertvalue %Seat zeroinitializer, ptr %job, 0
  %place.1 = insertvalue %Seat %place.0, i64 %stretch, 1
  %place.2 = insertvalue %Seat %place.1, i64 %threads, 2
  store %Seat %place.2, ptr %seat
  ret void
}

; Storing a vector across two pages is many times slower, and a tile on the stack might lie so. So a
; task gets the stack from a page's end down. Aligning its own frame would cost it a register.
; Kernels that others call go without, since the gaps of a deep recursion would add up.
define internal void @run.task(ptr %task, ptr %thread, ptr %seat, ptr %closure) noinline {
  %kept = alloca ptr
  %depth.at = getelementptr %Thread, ptr %thread, i64 0, i32 1
  %depth = load i64, ptr %depth.at
  %is.called = icmp ne i64 %depth, 0
  %top = call ptr @llvm.stacksave.p0()
  %address = ptrtoint ptr %top to i64
  %rest.of.page = and i64 %address, 4095
  %bytes = select i1 %is.called, i64 0, i64 %rest.of.page
  %gap = alloca i8, i64 %bytes
  store volatile ptr %gap, ptr %kept
  call void %task(ptr %thread, ptr %seat, ptr %closure)
  ret void
}

; The caller starts on the job alone, with little fuel. Only if that runs out does it recruit, so
; small loops never wake a worker. It waits for no worker that has not come in, so the job is
; finished even if none ever does.
define void @explorer.parallel(ptr %thread, ptr %task, ptr %closure, i64 %trips) {
entry:
  %job = alloca %Job, align 64
  %seat = alloca %Seat, align 64
  %run.at = getelementptr %Thread, ptr %thread, i64 0, i32 2
  %run = load ptr, ptr %run.at
  %threads.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %threads = load i64, ptr %threads.at
  %depth.at = getelementptr %Thread, ptr %thread, i64 0, i32 1
  %depth = load i64, ptr %depth.at
  %is.solo = icmp eq i64 %threads, 1
  %sixteen.each = mul i64 %threads, 16
  %shares = select i1 %is.solo, i64 1, i64 %sixteen.each
  %rounded.down = udiv i64 %trips, %shares
  %share = call i64 @llvm.umax.i64(i64 %rounded.down, i64 1)
  %claimed = alloca %Claimed, i64 %threads, align 64
  %claimed.bytes = mul i64 %threads, 64
  call void @llvm.memset.p0.i64(ptr %claimed, i8 0, i64 %claimed.bytes, i1 false)
  %job.0 = insertvalue %Job zeroinitializer, ptr %claimed, 0
  %job.1 = insertvalue %Job %job.0, i64 %trips, 1
  %job.2 = insertvalue %Job %job.1, i64 %share, 2
  %job.3 = insertvalue %Job %job.2, ptr %task, 3
  %job.4 = insertvalue %Job %job.3, ptr %closure, 4
  %job.5 = insertvalue %Job %job.4, ptr %run, 5
  %job.6 = insertvalue %Job %job.5, i64 %depth, 6
  %job.8 = insertvalue %Job %job.6, i64 %threads, 8
  store %Job %job.8, ptr %job
  call void @sit(ptr %seat, ptr %job, i64 0)

  %pending.at = getelementptr %Thread, ptr %thread, i64 0, i32 4
  %outer = load ptr, ptr %pending.at
  %is.outermost = icmp eq ptr %outer, null
  %has.company = icmp ugt i64 %threads, 1
  %may.recruit = and i1 %is.outermost, %has.company
  br i1 %may.recruit, label %hopeful, label %alone
alone:
  call void @run.task(ptr %task, ptr %thread, ptr %seat, ptr %closure)
  ret void
hopeful:
  %fuel = load i64, ptr %thread
  ; A worker that is still watching the door costs far less to call in than one that sleeps.
  %worker.at = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 3, i64 0
  %asleep.at = getelementptr %Worker, ptr %worker.at, i64 0, i32 1
  %lock = load atomic ptr, ptr %worker.at monotonic, align 8
  %asleep = load atomic i64, ptr %asleep.at monotonic, align 8
  %exists = icmp ne ptr %lock, null
  %is.awake = icmp eq i64 %asleep, 0
  %is.watching = and i1 %exists, %is.awake
  ; Even so, it should come only to a job of about 160,000 in all. Of a few iterations, the first
  ; must therefore use up its part of that.
  %pieces = call i64 @llvm.umax.i64(i64 %trips, i64 2)
  %each = udiv i64 160000, %pieces
  %brief = call i64 @llvm.umax.i64(i64 %each, i64 8000)
  %patience = select i1 %is.watching, i64 %brief, i64 80000
  %little = call i64 @llvm.smin.i64(i64 %fuel, i64 %patience)
  store i64 %little, ptr %thread
  store ptr %seat, ptr %pending.at
  call void @run.task(ptr %task, ptr %thread, ptr %seat, ptr %closure)
  store ptr null, ptr %pending.at
  %left = load i64, ptr %thread
  %set.aside = sub i64 %fuel, %little
  %restored = add i64 %left, %set.aside
  %capped = call i64 @llvm.smin.i64(i64 %restored, i64 2000000)
  store i64 %capped, ptr %thread
  %has.workers.at = getelementptr %Job, ptr %job, i64 0, i32 7
  %has.workers = load i64, ptr %has.workers.at
  %was.alone = icmp eq i64 %has.workers, 0
  br i1 %was.alone, label %done, label %close
close:
  %door = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 1
  atomicrmw and ptr %door, i64 4294967295 seq_cst
  br label %wait
wait:
  %spins = phi i64 [0, %close], [%spins.next, %spin], [%spins, %doze]
  %inside = load atomic i64, ptr %door acquire, align 8
  %is.empty = icmp eq i64 %inside, 0
  br i1 %is.empty, label %leave, label %spin
spin:
  %spins.next = add i64 %spins, 1
  %is.patient = icmp ult i64 %spins, 400000
  br i1 %is.patient, label %wait, label %doze
doze:
  call i32 @usleep(i32 20)
  call i1 @explorer.poll(ptr %thread)
  br label %wait
leave:
  store atomic i64 0, ptr @explorer.pool release, align 8
  br label %done
done:
  ret void
}

; Open the door to a job and wake workers, unless all of it is claimed or another job has the pool.
define internal void @recruit(ptr %seat) {
entry:
  %place = load %Seat, ptr %seat
  %job = extractvalue %Seat %place, 0
  %claimed = extractvalue %Seat %place, 3
  %trips.at = getelementptr %Job, ptr %job, i64 0, i32 1
  %trips = load i64, ptr %trips.at
  %has.more = icmp ult i64 %claimed, %trips
  br i1 %has.more, label %take, label %done
take:
  %swap = cmpxchg ptr @explorer.pool, i64 0, i64 1 seq_cst seq_cst
  %is.ours = extractvalue {i64, i1} %swap, 1
  br i1 %is.ours, label %open, label %done
open:
  %has.workers.at = getelementptr %Job, ptr %job, i64 0, i32 7
  store i64 1, ptr %has.workers.at
  %run.at = getelementptr %Job, ptr %job, i64 0, i32 5
  %run = load ptr, ptr %run.at
  %threads.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %threads = load i64, ptr %threads.at
  %seats = sub i64 %threads, 1
  call void @note.callers.core()
  %posted.at = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 2
  store ptr %job, ptr %posted.at
  %door = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 1
  %opened = shl i64 %seats, 32
  store atomic i64 %opened, ptr %door seq_cst, align 8
  br label %each
each:
  %i = phi i64 [0, %open], [%i.next, %next]
  %worker = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 3, i64 %i
  %lock = load ptr, ptr %worker
  %is.new = icmp eq ptr %lock, null
  br i1 %is.new, label %create, label %knock
create:
  %new.lock = call ptr @PyThread_allocate_lock()
  %has.lock = icmp ne ptr %new.lock, null
  br i1 %has.lock, label %start, label %done
start:
  call i32 @PyThread_acquire_lock(ptr %new.lock, i32 1)
  store ptr %new.lock, ptr %worker
  call i64 @PyThread_start_new_thread(ptr @work, ptr %worker)
  br label %next
knock:
  %asleep.at = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %asleep = atomicrmw xchg ptr %asleep.at, i64 0 seq_cst
  %was.asleep = icmp ne i64 %asleep, 0
  br i1 %was.asleep, label %wake, label %next
wake:
  call void @PyThread_release_lock(ptr %lock)
  br label %next
next:
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %seats
  br i1 %more, label %each, label %done
done:
  ret void
}

; A worker's life: watch the door for a while, take a seat if there is one, and otherwise sleep.
define internal void @work(ptr %worker) {
entry:
  %thread = alloca %Thread, align 64
  %seat = alloca %Seat, align 64
  %shelves = alloca %Shelves
  store %Shelves zeroinitializer, ptr %shelves
  %workers = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 3
  %first.at = ptrtoint ptr %workers to i64
  %own.at = ptrtoint ptr %worker to i64
  %distance = sub i64 %own.at, %first.at
  %index = udiv i64 %distance, 16
  %stretch = add i64 %index, 1
  %door = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 1
  %asleep.at = getelementptr %Worker, ptr %worker, i64 0, i32 1
  br label %rested
rested:
  call void @leave.callers.core()
  br label %watch
watch:
  %spins = phi i64 [0, %rested], [%spins.next, %spin]
  %seen = load atomic i64, ptr %door monotonic, align 8
  %has.seat = icmp ugt i64 %seen, 4294967295
  br i1 %has.seat, label %enter, label %spin
spin:
  %spins.next = add i64 %spins, 1
  %is.patient = icmp ult i64 %spins, 1000000
  br i1 %is.patient, label %watch, label %drowsy
drowsy:
  ; Look once more after saying so, or a knock in between would be lost.
  store atomic i64 1, ptr %asleep.at seq_cst, align 8
  %last.look = load atomic i64, ptr %door seq_cst, align 8
  %has.opened = icmp ugt i64 %last.look, 4294967295
  br i1 %has.opened, label %take.back, label %sleep
take.back:
  %said = atomicrmw xchg ptr %asleep.at, i64 0 seq_cst
  %was.heard = icmp eq i64 %said, 0
  br i1 %was.heard, label %sleep, label %rested
sleep:
  %lock = load ptr, ptr %worker
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %rested
enter:
  %seated = sub i64 %seen, 4294967295  ; one seat fewer, one more inside
  %swap = cmpxchg ptr %door, i64 %seen, i64 %seated seq_cst monotonic
  %is.inside = extractvalue {i64, i1} %swap, 1
  br i1 %is.inside, label %help, label %rested
help:
  %posted.at = getelementptr %Pool, ptr @explorer.pool, i64 0, i32 2
  %job = load ptr, ptr %posted.at
  %task.at = getelementptr %Job, ptr %job, i64 0, i32 3
  %task = load ptr, ptr %task.at
  %closure.at = getelementptr %Job, ptr %job, i64 0, i32 4
  %closure = load ptr, ptr %closure.at
  %run.at = getelementptr %Job, ptr %job, i64 0, i32 5
  %run = load ptr, ptr %run.at
  %depth.at = getelementptr %Job, ptr %job, i64 0, i32 6
  %depth = load i64, ptr %depth.at
  %thread.1 = insertvalue %Thread zeroinitializer, i64 %depth, 1
  %thread.2 = insertvalue %Thread %thread.1, ptr %run, 2
  %thread.6 = insertvalue %Thread %thread.2, ptr %shelves, 6
  store %Thread %thread.6, ptr %thread
  call void @sit(ptr %seat, ptr %job, i64 %stretch)
  call void @run.task(ptr %task, ptr %thread, ptr %seat, ptr %closure)
  atomicrmw sub ptr %door, i64 1 seq_cst
  br label %rested
}

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @usleep(i32)
declare i32 @clock_gettime(i32, ptr)
@_Py_TrueStruct = external global i8
declare void @Py_DecRef(ptr)
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)
declare i64 @PyThread_start_new_thread(ptr, ptr)
