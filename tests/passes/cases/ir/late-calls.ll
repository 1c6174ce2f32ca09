; RUN: anymetal-opt %s --through=late-calls | FileCheck %s
; RUN: anymetal-opt %s --through=late-calls --device=sanitize | FileCheck %s

define internal i64 @__am_traits_of(ptr addrspace(2) %texture) section "am.late" {
  %traits = load i64, ptr addrspace(2) %texture
  ret i64 %traits
}

define internal void @put(i64 %traits, ptr addrspace(1) %to) section "am.late" {
  %is_seven = icmp eq i64 %traits, 7
  br i1 %is_seven, label %short, label %long
short:
  store i16 1, ptr addrspace(1) %to
  ret void
long:
  store i64 2, ptr addrspace(1) %to
  ret void
}

; The traits are followed through a variable.
; CHECK-LABEL: ; kernel known
; CHECK-NOT: {{call void @put|store i64 2}}
; CHECK: store i16 1
; CHECK-NOT: store i64 2
define void @known(ptr addrspace(2) %bound, ptr addrspace(1) %to) {
  %variable = alloca [1 x ptr addrspace(2)]
  %id = load ptr addrspace(2), ptr addrspace(2) %bound, !am.traits !{i64 7}
  store ptr addrspace(2) %id, ptr %variable
  %texture = load ptr addrspace(2), ptr %variable
  %traits = call i64 @__am_traits_of(ptr addrspace(2) %texture)
  call void @put(i64 %traits, ptr addrspace(1) %to)
  ret void
}

; Textures of two formats reach the call.
; CHECK-LABEL: ; kernel either
; CHECK-DAG: store i16 1
; CHECK-DAG: store i64 2
define void @either(ptr addrspace(2) %first, ptr addrspace(2) %second, ptr addrspace(1) %to) {
  %one = load ptr addrspace(2), ptr addrspace(2) %first, !am.traits !{i64 7}
  %other = load ptr addrspace(2), ptr addrspace(2) %second, !am.traits !{i64 8}
  %choice = load i1, ptr addrspace(1) %to
  %texture = select i1 %choice, ptr addrspace(2) %one, ptr addrspace(2) %other
  %traits = call i64 @__am_traits_of(ptr addrspace(2) %texture)
  call void @put(i64 %traits, ptr addrspace(1) %to)
  ret void
}
