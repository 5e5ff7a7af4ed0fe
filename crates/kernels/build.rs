//! Compiles the CUDA kernels, with the toolkit and for the GPU that candle's own build finds.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/cuda");
    #[cfg(feature = "cuda")]
    cudaforge::KernelBuilder::new()
        .source_dir("src/cuda")
        .watch(["src/cuda/array.cuh", "src/cuda/tile.cuh"])
        .args(["-std=c++17", "-O3"])
        .build_ptx()?;
    Ok(())
}
