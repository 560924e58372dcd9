  .syntax unified; .thumb
  .word 0x20010000, reset
  .thumb_func
reset: movs r2, #3
1: subs r2, #1; bne 1b
  movs r0, #0x18; movw r1, #0x26; movt r1, #2; bkpt 0xab
