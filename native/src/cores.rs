//! Getting the most from the processor: its newer instructions, and its other cores.

/// Runs a copy of `work` that is compiled for AVX2, if there is that. It must be inlined.
#[inline(always)]
#[allow(unsafe_code)]
pub fn with_best_instructions<Outcome>(work: impl FnOnce() -> Outcome) -> Outcome {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        unsafe fn with_avx2<Outcome>(work: impl FnOnce() -> Outcome) -> Outcome {
            work()
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the processor has the features that this copy is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// Linux often starts a short-lived thread on its parent's core, and then leaves the two to take
/// turns while another core is idle.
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
