//! The thread's floating-point control register. Rust code must run under the default mode, so every entry point
//! that computes restores it for a caller that has changed it, such as a C library built with `-ffast-math`.

/// Keeps the default mode until it is dropped: round to nearest, subnormals preserved, every exception masked.
/// It then restores the previous mode. A register that already has the required value is not written.
#[must_use = "the previous mode is restored when it is dropped"]
pub struct FloatMode(register::Word);

impl FloatMode {
    /// Selects the default mode, whatever the value of `_flush`: flush-to-zero is undefined behaviour in Rust code.
    /// A provider that needs it sets it inside its generated code.
    pub fn enter(_flush: bool) -> Self {
        let saved = register::read();
        if saved & !register::STATUS_FLAGS != register::DEFAULT {
            register::write(register::DEFAULT);
        }
        Self(saved)
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        if register::read() != self.0 {
            register::write(self.0);
        }
    }
}

/// MXCSR.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Word = u32;
    pub const DEFAULT: Word = 0x1F80;
    pub const STATUS_FLAGS: Word = 0x3F;

    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: it stores four bytes in `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: `word` is the default mode, or the one that the caller had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) }
    }
}

/// FPCR. The status flags are in another register.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Word = u64;
    pub const DEFAULT: Word = 0;
    pub const STATUS_FLAGS: Word = 0;

    pub fn read() -> Word {
        let word;
        // SAFETY: it only reads the control register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: `word` is the default mode, or the one that the caller had.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) }
    }
}

/// On other architectures the mode is not changed.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Word = u8;
    pub const DEFAULT: Word = 0;
    pub const STATUS_FLAGS: Word = 1;

    pub fn read() -> Word {
        DEFAULT
    }

    pub fn write(_: Word) {}
}
