// Sends, which jump to the method with the caller's arguments untouched. Only r10 and r11 are free:
// rax counts the vector arguments of a variadic call.
#ifdef __x86_64__
extern "C" {
[[gnu::used]] bool anymetal_objc_has_avx = (__builtin_cpu_init(), __builtin_cpu_supports("avx"));
}

__asm__(R"(
  .pushsection .text

  .macro begin_send name
  .globl \name
  .type \name, @function
  .p2align 5
\name:
  .cfi_startproc
  .endm

  .macro end_send name
  .cfi_endproc
  .size \name, . - \name
  .endm

  # Jumps to the method that the cache has for r10 and the selector, or falls through.
  .macro try_cache selector
  mov %r10, %r11
  xor \selector, %r11
  shl $2, %r11
  and anymetal_objc_cache_mask(%rip), %r11
  add anymetal_objc_cache(%rip), %r11
1:
  cmp (%r11), %r10
  jne 2f
  cmp 8(%r11), \selector
  jne 2f
  jmp *16(%r11)
2:
  add $32, %r11
  cmpq $0, -32(%r11)
  jne 1b
  .endm

  # r10 has the class to search from, or zero. Vector arguments may fill ymm or zmm registers, whose
  # upper parts libc clears. The saved state ends at 1664, and its header at 512 must start as zeros.
  .macro miss receiver, selector
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .endr
  sub $1664, %rsp
  and $-64, %rsp
  mov \receiver, %rdi
  mov \selector, %rsi
  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, 512 + 8 * \i(%rsp)
  .endr
  vector_state fxsave, xsave
  mov %r10, %rdx
  call anymetal_objc_miss
  mov %rax, %r11
  mov %rdx, %r10
  vector_state fxrstor, xrstor
  lea -56(%rbp), %rsp
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .endr
  mov %r10, \receiver
  pop %rbp
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  jmp *%r11
  .endm

  # 0x46 names the state of xmm0 to xmm15, and their upper parts in ymm and in zmm.
  .macro vector_state narrow, wide
  cmpb $0, anymetal_objc_has_avx(%rip)
  jne 4f
  \narrow (%rsp)
  jmp 5f
4:
  mov $0x46, %eax
  xor %edx, %edx
  \wide (%rsp)
5:
  .endm

  # Clang clears a result in memory itself when the receiver is nil.
  .macro nil_result
  xor %eax, %eax
  xor %edx, %edx
  xorps %xmm0, %xmm0
  xorps %xmm1, %xmm1
  ret
  .endm

  .macro two_zeros
  fldz
  fldz
  .endm

  .macro send name, receiver, selector, for_nil
  begin_send \name
  test \receiver, \receiver
  jz 3f
  mov (\receiver), %r10
  try_cache \selector
  xor %r10d, %r10d
  miss \receiver, \selector
3:
  \for_nil
  nil_result
  end_send \name
  .endm

  # The receiver is an objc_super. Clang's form names the sender's class, and not its superclass.
  .macro send_super name, receiver, selector, goes_up
  begin_send \name
  mov 8(\receiver), %r10
  .if \goes_up
  mov 8(%r10), %r10
  .endif
  mov (\receiver), \receiver
  test \receiver, \receiver
  jz 3f
  try_cache \selector
  miss \receiver, \selector
3:
  nil_result
  end_send \name
  .endm

  send objc_msgSend, %rdi, %rsi
  send objc_msgSend_fpret, %rdi, %rsi, fldz
  send objc_msgSend_fp2ret, %rdi, %rsi, two_zeros
  send objc_msgSend_stret, %rsi, %rdx
  send_super objc_msgSendSuper, %rdi, %rsi, 0
  send_super objc_msgSendSuper_stret, %rsi, %rdx, 0
  send_super objc_msgSendSuper2, %rdi, %rsi, 1
  send_super objc_msgSendSuper2_stret, %rsi, %rdx, 1

  .popsection
)");
#endif
