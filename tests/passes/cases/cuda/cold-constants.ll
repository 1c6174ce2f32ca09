; Many constants are set on the edge that needs them, not before its branch.
; RUN: anymetal-opt %s --device=cuda --run=cold-constants | FileCheck %s

; CHECK: br i1 %is_odd, label %odd, label %[[EDGE:.*]]
; CHECK: [[EDGE]]:
; CHECK-NEXT: call void asm sideeffect ""
; CHECK: phi i32 [ %a, %odd ], [ 0, %[[EDGE]] ]
define void @k(ptr addrspace(1) %y) {
entry:
  %a = load i32, ptr addrspace(1) %y
  %is_odd = trunc i32 %a to i1
  br i1 %is_odd, label %odd, label %join
odd:
  br label %join
join:
  %sum0 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum1 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum2 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum3 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum4 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum5 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum6 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum7 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum8 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum9 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum10 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum11 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum12 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum13 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum14 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum15 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum16 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum17 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum18 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum19 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum20 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum21 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum22 = phi i32 [ %a, %odd ], [ 0, %entry ]
  %sum23 = phi i32 [ %a, %odd ], [ 0, %entry ]
  ret void
}
