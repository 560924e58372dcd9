  .globl _start
_start:
  mov $13, %eax; mov $11, %edi; mov $action, %esi; xor %edx, %edx; mov $8, %r10d; syscall
  mov $4, %ebx
1: call pick
  dec %ebx; jnz 1b
  call pick; call pick; call pick
  mov $3, %ecx
2: dec %ecx; jnz 2b
  mov $57, %eax; syscall
  test %eax, %eax; jnz 3f
  mov $59, %eax; mov $path, %edi; xor %esi, %esi; syscall
3: mov $61, %eax; mov $-1, %edi; xor %esi, %esi; xor %r10d, %r10d; syscall
  nop; mov 0, %eax; nop; hlt
pick: ret
handler: nop; ud2
  .data
action: .quad handler, 0x04000000, handler, 0
path: .asciz "/bin/true"
