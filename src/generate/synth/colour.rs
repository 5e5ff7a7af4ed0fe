//! Colours that a question can name.

#[derive(Clone, Copy)]
pub struct Colour {
    pub name: &'static str,
    pub paint: &'static str,
}

/// Far enough apart that nobody gives one of them another's name. Yellow is last, for scenes that
/// need it for light.
pub const COLOURS: [Colour; 6] = [
    Colour { name: "red", paint: "#e02424" },
    Colour { name: "blue", paint: "#1c6fe8" },
    Colour { name: "green", paint: "#1fa341" },
    Colour { name: "purple", paint: "#9333d6" },
    Colour { name: "black", paint: "#15171a" },
    Colour { name: "yellow", paint: "#f2ca00" },
];
