//! Draws the tray's icon, in which each state has a shape of its own as well as a colour.

use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};
use turnminder_rules::Fleet;

pub const SIZE: u32 = 64;
const AMBER: [u8; 3] = [245, 165, 36];
const GREEN: [u8; 3] = [47, 179, 112];
/// Reads on a dark panel and on a light one.
const GREY: [u8; 3] = [139, 148, 158];
const INK: [u8; 3] = [31, 25, 10];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Icon {
    shape: Shape,
    is_paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// A diamond, with the number who need the person.
    Needed(usize),
    Working,
    Unknown,
    Idle,
    Empty,
}

/// The strokes of each digit and of a plus, on a grid 4 wide and 8 high.
const GLYPHS: [&[(u8, u8)]; 11] = [
    &[(1, 0), (3, 0), (4, 1), (4, 7), (3, 8), (1, 8), (0, 7), (0, 1), (1, 0)],
    &[(0, 2), (2, 0), (2, 8)],
    &[(0, 1), (1, 0), (3, 0), (4, 1), (4, 3), (0, 8), (4, 8)],
    &[(0, 0), (4, 0), (2, 3), (3, 3), (4, 5), (4, 7), (3, 8), (1, 8), (0, 7)],
    &[(3, 8), (3, 0), (0, 6), (4, 6)],
    &[(4, 0), (0, 0), (0, 3), (3, 3), (4, 4), (4, 7), (3, 8), (0, 8)],
    &[(3, 0), (0, 4), (0, 7), (1, 8), (3, 8), (4, 7), (4, 5), (3, 4), (0, 4)],
    &[(0, 0), (4, 0), (1, 8)],
    &[
        (1, 4),
        (0, 3),
        (0, 1),
        (1, 0),
        (3, 0),
        (4, 1),
        (4, 3),
        (3, 4),
        (1, 4),
        (0, 5),
        (0, 7),
        (1, 8),
        (3, 8),
        (4, 7),
        (4, 5),
        (3, 4),
    ],
    &[(1, 8), (4, 4), (4, 1), (3, 0), (1, 0), (0, 1), (0, 3), (1, 4), (4, 4)],
    &[(0, 4), (4, 4), (2, 4), (2, 2), (2, 6)],
];

impl Icon {
    pub fn of(fleet: &Fleet) -> Icon {
        let shape = match (fleet.needing_person().len(), fleet.summary) {
            (needed @ 1.., _) => Shape::Needed(needed.min(10)),
            (_, summary) if summary.working > 0 => Shape::Working,
            (_, summary) if summary.unknown > 0 => Shape::Unknown,
            (_, summary) if summary.idle > 0 => Shape::Idle,
            _ => Shape::Empty,
        };
        Icon { shape, is_paused: fleet.paused_until.is_some() }
    }

    /// Straight RGBA.
    pub fn pixels(self) -> Option<Vec<u8>> {
        let mut canvas = Canvas(Pixmap::new(SIZE, SIZE)?);
        let ring = PathBuilder::from_circle(32.0, 32.0, 21.0)?;
        match self.shape {
            Shape::Needed(count) => {
                let diamond = line([(32.0, 5.0), (59.0, 32.0), (32.0, 59.0), (5.0, 32.0), (32.0, 5.0)])?;
                canvas.fill(&diamond, AMBER);
                canvas.stroke(&diamond, AMBER, 9.0, None);
                let glyphs = if count < 10 { vec![(count, 25.0)] } else { vec![(9, 16.0), (10, 36.0)] };
                for (glyph, left) in glyphs {
                    let points =
                        GLYPHS[glyph].iter().map(|&(x, y)| (left + f32::from(x) * 3.5, 19.0 + f32::from(y) * 3.25));
                    canvas.stroke(&line(points)?, INK, 5.5, None);
                }
            }
            Shape::Working => canvas.fill(&PathBuilder::from_circle(32.0, 32.0, 25.0)?, GREEN),
            Shape::Unknown => canvas.stroke(&ring, GREY, 8.0, StrokeDash::new(vec![8.0, 14.0], 0.0)),
            Shape::Idle => canvas.stroke(&ring, GREY, 8.0, None),
            Shape::Empty => canvas.stroke(&ring, GREY, 8.0, StrokeDash::new(vec![99.0, 33.0], 0.0)),
        }
        for x in [50.0, 59.0].into_iter().filter(|_| self.is_paused) {
            let bar = line([(x, 46.0), (x, 59.0)])?;
            canvas.stroke(&bar, INK, 9.0, None);
            canvas.stroke(&bar, [255; 3], 5.0, None);
        }
        let straight = canvas.0.pixels().iter().map(|pixel| pixel.demultiply());
        Some(straight.flat_map(|pixel| [pixel.red(), pixel.green(), pixel.blue(), pixel.alpha()]).collect())
    }
}

struct Canvas(Pixmap);

impl Canvas {
    fn fill(&mut self, path: &Path, colour: [u8; 3]) {
        self.0.fill_path(path, &paint(colour), FillRule::Winding, Transform::identity(), None);
    }

    fn stroke(&mut self, path: &Path, colour: [u8; 3], width: f32, dash: Option<StrokeDash>) {
        let stroke = Stroke { width, dash, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        self.0.stroke_path(path, &paint(colour), &stroke, Transform::identity(), None);
    }
}

fn paint([red, green, blue]: [u8; 3]) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, 255);
    paint
}

fn line(points: impl IntoIterator<Item = (f32, f32)>) -> Option<Path> {
    let mut path = PathBuilder::new();
    for (x, y) in points {
        if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
    }
    path.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_differs_in_shape_and_each_count_in_its_digits() {
        let pixels = |shape| Icon { shape, is_paused: false }.pixels().unwrap();
        let outline = |shape| pixels(shape).chunks(4).map(|pixel| pixel[3] > 127).collect::<Vec<_>>();
        let shapes = [Shape::Needed(1), Shape::Working, Shape::Unknown, Shape::Idle, Shape::Empty];
        assert_eq!(shapes.map(outline).into_iter().collect::<std::collections::HashSet<_>>().len(), 5);
        assert_eq!(
            (1..=10).map(|count| pixels(Shape::Needed(count))).collect::<std::collections::HashSet<_>>().len(),
            10
        );
    }
}
