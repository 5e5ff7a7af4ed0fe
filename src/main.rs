use std::process::ExitCode;

// Tensors are allocated and freed thousands of times a step; the system allocator would hand the
// large ones back to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    samesight::cli::main()
}
