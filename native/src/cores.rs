//! Keeping a short-lived thread off the core of the thread that started it.
//!
//! Linux often starts it there, and then leaves the two to take turns while another core is idle.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod system {
    pub fn current() -> Option<usize> {
        // SAFETY: it takes no arguments.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }

    /// Moves this thread to any other core that it may use. A failure only costs speed.
    pub fn avoid(core: usize) {
        let size = size_of::<libc::cpu_set_t>();
        // SAFETY: all zeros is a valid set, and both calls are given its size.
        unsafe {
            let mut allowed = std::mem::zeroed();
            if core < 8 * size && libc::sched_getaffinity(0, size, &mut allowed) == 0 {
                libc::CPU_CLR(core, &mut allowed);
                libc::sched_setaffinity(0, size, &allowed);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn current() -> Option<usize> {
        None
    }

    pub fn avoid(_core: usize) {}
}

pub use system::{avoid, current};
