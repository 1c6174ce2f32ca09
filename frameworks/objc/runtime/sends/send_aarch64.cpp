// Sends, which jump to the method with the caller's arguments untouched. x9 to x17 are free; x8 has
// the address of a result in memory.
#ifdef __aarch64__
__asm__(R"(
  .pushsection .text

  .macro begin_send name
  .globl \name
  .type \name, %function
  .p2align 5
\name:
  .cfi_startproc
  .endm

  // x9 has the first word to look for, and x10 the class to search from on a miss, or zero.
  .macro end_send name
  adrp x11, anymetal_objc_cache_mask
  add x11, x11, :lo12:anymetal_objc_cache_mask
  ldar x11, [x11]
  adrp x12, anymetal_objc_cache
  add x12, x12, :lo12:anymetal_objc_cache
  ldar x12, [x12]
  eor x13, x9, x1
  and x13, x11, x13, lsl #2
  add x12, x12, x13
1:
  ldar x13, [x12]
  ldp x14, x17, [x12, #8]
  cmp x13, x9
  ccmp x14, x1, #0, eq
  b.ne 2f
  br x17
2:
  add x12, x12, #32
  cbnz x13, 1b

  stp x29, x30, [sp, #-208]!
  .cfi_adjust_cfa_offset 208
  .cfi_rel_offset x29, 0
  .cfi_rel_offset x30, 8
  mov x29, sp
  stp x1, x2, [sp, #16]
  stp x3, x4, [sp, #32]
  stp x5, x6, [sp, #48]
  stp x7, x8, [sp, #64]
  stp q0, q1, [sp, #80]
  stp q2, q3, [sp, #112]
  stp q4, q5, [sp, #144]
  stp q6, q7, [sp, #176]
  mov x2, x10
  bl anymetal_objc_miss
  mov x17, x0
  mov x0, x1
  ldp x1, x2, [sp, #16]
  ldp x3, x4, [sp, #32]
  ldp x5, x6, [sp, #48]
  ldp x7, x8, [sp, #64]
  ldp q0, q1, [sp, #80]
  ldp q2, q3, [sp, #112]
  ldp q4, q5, [sp, #144]
  ldp q6, q7, [sp, #176]
  ldp x29, x30, [sp], #208
  .cfi_adjust_cfa_offset -208
  .cfi_restore x29
  .cfi_restore x30
  br x17

3:
  mov x1, #0
  .irp i, 0, 1, 2, 3
  movi d\i, #0
  .endr
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  begin_send objc_msgSend
  cbz x0, 3f
  ldr x9, [x0]
  mov x10, #0
  end_send objc_msgSend

  // The receiver is an objc_super. Clang's form names the sender's class, and not its superclass.
  .macro send_super name, goes_up
  begin_send \name
  ldp x0, x9, [x0]
  cbz x0, 3f
  .if \goes_up
  ldr x9, [x9, #8]
  .endif
  mov x10, x9
  end_send \name
  .endm

  send_super objc_msgSendSuper, 0
  send_super objc_msgSendSuper2, 1

  .popsection
)");
#endif
