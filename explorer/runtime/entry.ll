; The one door from Python into kernels: a METH_FASTCALL function, driven by a table.
; It takes only arguments that are exactly right. For any others it calls back into Python, which
; words the error or makes copies. `door.py` builds the table; `threads.ll` has the other types.

;               0 kernel  1 threads  2 count  3 slots  4 has result  5 ndarray  6 Bits  7 parameters
%Table = type { ptr,      i64,       i64,     i64,     i64,          ptr,       ptr,    [0 x %Param] }
; An array has a dtype object, a rank, the flags that it needs and the size of an element.
; A scalar has rank -1, its Python type, and for an integer its lowest and highest values.
;               0 dtype or type  1 rank  2 flags or lowest  3 element size or highest
%Param = type { ptr,             i64,    i64,               i64 }
; The public start of NumPy's PyArrayObject.
;               0 count  1 type  2 data  3 rank  4 sizes  5 strides  6 base  7 dtype  8 flags
%Array = type { i64,     ptr,    ptr,    i32,    ptr,     ptr,       ptr,    ptr,     i32 }
%Extent = type { i64, i64, i1 }  ; first byte, end, is written

; `self` is a tuple: the table's bytes, the function for other arguments, and the one for results.
define ptr @explorer.enter(ptr %self, ptr %args, i64 %given) {
entry:
  %run = alloca %Run, align 64
  %thread = alloca %Thread, align 64
  %overflow = alloca i32
  %table.object = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %table = call ptr @PyBytes_AsString(ptr %table.object)
  %header = load {ptr, i64, i64, i64, i64, ptr, ptr}, ptr %table
  %kernel = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 0
  %threads = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 1
  %count = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 2
  %slot.count = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 3
  %has.result = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 4
  %ndarray = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 5
  %bits = extractvalue {ptr, i64, i64, i64, i64, ptr, ptr} %header, 6
  %slots = alloca i64, i64 %slot.count
  %extents = alloca %Extent, i64 %count
  store i64 0, ptr %slots
  %counts.agree = icmp eq i64 %given, %count
  br i1 %counts.agree, label %each, label %decline

each:
  %i = phi i64 [0, %entry], [%i.next, %next]
  %at = phi i64 [1, %entry], [%at.next, %next]
  %is.past = icmp eq i64 %i, %count
  br i1 %is.past, label %launch, label %argument
argument:
  %param.at = getelementptr %Table, ptr %table, i64 0, i32 7, i64 %i
  %param = load %Param, ptr %param.at
  %wanted = extractvalue %Param %param, 0
  %rank = extractvalue %Param %param, 1
  %low = extractvalue %Param %param, 2
  %high = extractvalue %Param %param, 3
  %arg.at = getelementptr ptr, ptr %args, i64 %i
  %arg = load ptr, ptr %arg.at
  %type.at = getelementptr %Array, ptr %arg, i64 0, i32 1
  %type = load ptr, ptr %type.at
  %slot = getelementptr i64, ptr %slots, i64 %at
  %extent.at = getelementptr %Extent, ptr %extents, i64 %i
  store %Extent zeroinitializer, ptr %extent.at
  %is.scalar = icmp slt i64 %rank, 0
  br i1 %is.scalar, label %scalar, label %array

scalar:
  %is.bits = icmp eq ptr %type, %bits
  br i1 %is.bits, label %raw, label %typed
raw:
  %pattern = call i64 @PyLong_AsUnsignedLongLongMask(ptr %arg)
  store i64 %pattern, ptr %slot
  br label %next
typed:
  %types.agree = icmp eq ptr %type, %wanted
  br i1 %types.agree, label %number, label %decline
number:
  %is.float = icmp eq i64 %low, %high
  br i1 %is.float, label %float, label %integer
float:
  %real = call double @PyFloat_AsDouble(ptr %arg)
  store double %real, ptr %slot
  br label %next
integer:
  %whole = call i64 @PyLong_AsLongLongAndOverflow(ptr %arg, ptr %overflow)
  store i64 %whole, ptr %slot
  %overflowed = load i32, ptr %overflow
  %is.huge = icmp ne i32 %overflowed, 0
  %is.low = icmp slt i64 %whole, %low
  %is.high = icmp sgt i64 %whole, %high
  %is.outside = or i1 %is.low, %is.high
  %is.unfit = or i1 %is.outside, %is.huge
  br i1 %is.unfit, label %decline, label %next

array:
  %is.array = icmp eq ptr %type, %ndarray
  br i1 %is.array, label %layout, label %decline
layout:
  %fields = load %Array, ptr %arg
  %data = extractvalue %Array %fields, 2
  %rank.32 = extractvalue %Array %fields, 3
  %sizes = extractvalue %Array %fields, 4
  %dtype = extractvalue %Array %fields, 7
  %flags.32 = extractvalue %Array %fields, 8
  %actual.rank = sext i32 %rank.32 to i64
  %flags = zext i32 %flags.32 to i64
  %present = and i64 %flags, %low
  %flags.agree = icmp eq i64 %present, %low
  %ranks.agree = icmp eq i64 %actual.rank, %rank
  %dtypes.agree = icmp eq ptr %dtype, %wanted
  %both.agree = and i1 %ranks.agree, %dtypes.agree
  %all.agree = and i1 %both.agree, %flags.agree
  store ptr %data, ptr %slot
  br i1 %all.agree, label %axes, label %decline
axes:
  %axis = phi i64 [0, %layout], [%axis.next, %size]
  %bytes = phi i64 [%high, %layout], [%bytes.next, %size]
  %has.all = icmp eq i64 %axis, %rank
  br i1 %has.all, label %extent, label %size
size:
  %length.at = getelementptr i64, ptr %sizes, i64 %axis
  %length = load i64, ptr %length.at
  %axis.next = add i64 %axis, 1
  %length.slot = getelementptr i64, ptr %slot, i64 %axis.next
  store i64 %length, ptr %length.slot
  %bytes.next = mul i64 %bytes, %length
  br label %axes
extent:
  %first = ptrtoint ptr %data to i64
  %end = add i64 %first, %bytes
  %writeable = and i64 %low, 1024
  %is.written = icmp ne i64 %writeable, 0
  %extent.0 = insertvalue %Extent poison, i64 %first, 0
  %extent.1 = insertvalue %Extent %extent.0, i64 %end, 1
  %extent.2 = insertvalue %Extent %extent.1, i1 %is.written, 2
  store %Extent %extent.2, ptr %extent.at
  br label %earlier
earlier:
  %j = phi i64 [0, %extent], [%j.next, %overlap]
  %has.compared = icmp eq i64 %j, %i
  br i1 %has.compared, label %next, label %overlap
overlap:
  %j.next = add i64 %j, 1
  %other.at = getelementptr %Extent, ptr %extents, i64 %j
  %other = load %Extent, ptr %other.at
  %other.first = extractvalue %Extent %other, 0
  %other.end = extractvalue %Extent %other, 1
  %other.written = extractvalue %Extent %other, 2
  %common.first = call i64 @llvm.umax.i64(i64 %first, i64 %other.first)
  %common.end = call i64 @llvm.umin.i64(i64 %end, i64 %other.end)
  %overlaps = icmp ult i64 %common.first, %common.end
  %matters = or i1 %is.written, %other.written
  %clashes = and i1 %overlaps, %matters
  br i1 %clashes, label %decline, label %earlier

next:
  %i.next = add i64 %i, 1
  %size.slots = call i64 @llvm.smax.i64(i64 %rank, i64 0)
  %at.sizes = add i64 %at, %size.slots
  %at.next = add i64 %at.sizes, 1
  br label %each

decline:
  %adapt = call ptr @PyTuple_GetItem(ptr %self, i64 1)
  %adapted = call ptr @PyObject_Vectorcall(ptr %adapt, ptr %args, i64 %given, ptr null)
  ret ptr %adapted

launch:
  ; Callers share one set of shelves, under the GIL. One that finds them taken goes without.
  %shelves = load ptr, ptr @free.shelves
  store ptr null, ptr @free.shelves
  %state = call ptr @PyEval_SaveThread()
  %run.1 = insertvalue %Run zeroinitializer, i64 %threads, 1
  %run.2 = insertvalue %Run %run.1, ptr %state, 2
  store %Run %run.2, ptr %run
  %thread.0 = insertvalue %Thread zeroinitializer, i64 2000000, 0
  %thread.2 = insertvalue %Thread %thread.0, ptr %run, 2
  %thread.3 = insertvalue %Thread %thread.2, i64 1, 3
  %thread.6 = insertvalue %Thread %thread.3, ptr %shelves, 6
  store %Thread %thread.6, ptr %thread
  call void %kernel(ptr %thread, ptr %slots)
  call void @PyEval_RestoreThread(ptr %state)
  %returned = load ptr, ptr @free.shelves
  %had.shelves = icmp ne ptr %shelves, null
  %either = select i1 %had.shelves, ptr %shelves, ptr %returned
  store ptr %either, ptr @free.shelves
  %status = load i64, ptr %run
  %news = or i64 %status, %has.result
  switch i64 %news, label %finish [i64 0, label %nothing  i64 -1, label %raised]
nothing:
  call void @Py_IncRef(ptr @_Py_NoneStruct)
  ret ptr @_Py_NoneStruct
raised:
  ret ptr null
finish:
  %has.failed = icmp ne i64 %status, 0
  %fault.values = getelementptr %Run, ptr %run, i64 0, i32 4
  %values = select i1 %has.failed, ptr %fault.values, ptr %slots
  %value.bytes = select i1 %has.failed, i64 64, i64 8
  %report = call ptr @PyTuple_GetItem(ptr %self, i64 2)
  %result = call ptr (ptr, ptr, ...) @_PyObject_CallFunction_SizeT(ptr %report, ptr @format, i64 %status, ptr %values, i64 %value.bytes)
  ret ptr %result
}

@callers.shelves = internal global %Shelves zeroinitializer
@free.shelves = internal global ptr @callers.shelves
@format = private constant [4 x i8] c"Ly#\00"
@_Py_NoneStruct = external global i8
declare void @Py_IncRef(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare ptr @PyBytes_AsString(ptr)
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsLongLongAndOverflow(ptr, ptr)
declare i64 @PyLong_AsUnsignedLongLongMask(ptr)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare ptr @_PyObject_CallFunction_SizeT(ptr, ptr, ...)
