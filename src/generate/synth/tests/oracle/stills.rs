//! Questions about scenes of one moment.

use super::{Asked, Rows, Words, number, only, read, yes_if};

/// What the reader must know of the world: a word for each thing's use, and its weight in kilograms.
const USES: &str = "clock time, scissors cut, key unlock, hammer nail, pencil write, guitar tune, camera photo, \
    broom sweep, hamburger lunch, bicycle ride, toothbrush teeth, flashlight dark, bed sleep, extinguisher blaze";
const KILOGRAMS: &str = "ant 0.000003, butterfly 0.0005, pencil 0.006, key 0.01, strawberry 0.02, hammer 0.6, \
    teapot 0.8, pineapple 1.5, bicycle 12, dog 20, horse 500, camel 500, cow 650, elephant 5000, bus 12000, ship 9000000";

fn known(knowledge: &'static str, thing: &str) -> &'static str {
    only(read(r"(\w+) ([\w.]+)", knowledge).into_iter().filter(|[name, _]| *name == thing))[1]
}

pub fn people(view: &str, asked: &Asked) -> String {
    let people = read(r"in a (\w+) shirt is (.+)\.", view);
    asked.look_up(&people.into_iter().map(|[shirt, action]| (shirt.into(), action.into())).collect())
}

pub fn states(view: &str, asked: &Asked) -> String {
    let [_, state] =
        only(read(r"The (\w+) is (\w+)\.", view).into_iter().filter(|[thing, _]| asked.has(&[thing])));
    match read(r"[Ii]s the \w+ (\w+)\?", asked.text)[..] {
        _ if !asked.options.is_empty() => state.to_owned(),
        [[named]] => yes_if(named == state),
        // The rest ask whether the thing is doing its job, or lets something through.
        _ => yes_if(["open", "on", "full", "lit", "unlocked"].contains(&state)),
    }
}

pub fn counting(view: &str, asked: &Asked) -> String {
    let boxes = read(r"The (\w+) box holds: (.+)\.", view);
    let boxed = boxes.iter().flat_map(|&[colour, held]| held.split(", ").map(move |thing| [colour, thing]));
    let things: Vec<_> = if boxes.is_empty() {
        read(r"[:,] (\w+) (\w+)", view.split_once("order").unwrap().1)
    } else {
        boxed.collect()
    };
    let count = |phrase: &str| {
        let words = Words::new(phrase);
        let is_meant = |[colour, thing]: &&[&str; 2]| {
            words.has(&[colour]) && words.has(&[thing, &format!("{thing}s"), &thing.replace('y', "ies")])
        };
        things.iter().filter(is_meant).count()
    };
    let groups =
        match read::<2>(r"^(?:Are there \w+|Do the) (\D+) (?:than|outnumber the) (\D+)\?", asked.text)[..] {
            [both] => both.map(str::to_owned).to_vec(),
            _ if asked.options.is_empty() => return asked.words.about_count(count(asked.text)),
            _ => asked.options.clone(),
        };
    let rows = groups.into_iter().map(|group| (group.clone(), count(&group) as f64)).collect();
    asked.rank(&rows, asked.leans(&["more", "outnumber", "larger"], &["fewer", "smaller"]))
}

pub fn places(view: &str, asked: &Asked) -> String {
    let mut places: Rows<[f64; 2]> = Vec::new();
    for [shelf, things] in read(r"Shelf (\d): (.+)\.", view) {
        places
            .extend(things.split(", ").zip(0..).map(|(thing, x)| (thing.into(), [x.into(), number(shelf)])));
    }
    places.extend(
        read(r"The (\w+) is at x=(\d+), y=(\d+)", view)
            .into_iter()
            .map(|[thing, x, y]| (thing.into(), [x, y].map(number))),
    );
    let along = |axis: usize| places.iter().map(|(thing, place)| (thing.clone(), place[axis])).collect();

    if asked.has(&["shelf", "shelves"]) {
        let [a, b] = asked.words.named(&places)[..] else { panic!("cannot read {}", asked.text) };
        yes_if(
            (a.1[1] == b.1[1])
                == asked.leans(&["same", "share", "both"], &["different", "another", "separate"]),
        )
    } else if asked.has(&["nearer to", "farther", "shorter", "longer"]) {
        let [anchor] = read(r"(?:to|from) the (\w+)", asked.text)[0];
        let (_, [x, y]) = only(places.iter().filter(|place| place.0 == anchor));
        let others = places.iter().filter(|place| place.0 != anchor);
        let distances = others.map(|(thing, place)| (thing.clone(), (place[0] - x).hypot(place[1] - y)));
        asked.rank(&distances.collect(), asked.has(&["farther", "longer"]))
    } else {
        let axis = usize::from(!asked.has(&["left", "right"]));
        let [before, after] = [["left", "right"], ["above", "below"]][axis];
        let holds = asked.rank(&along(axis), asked.has(&[after, "lower", "bottom"]));
        // "Is it left or right of that?" has just been read as "Is it right of that?".
        if asked.options.iter().any(|option| option == before) {
            if holds == "yes" { after } else { before }.to_owned()
        } else {
            holds
        }
    }
}

pub fn errands(view: &str, asked: &Asked) -> String {
    let paths =
        read(r"The (\w+) is at \d+, between the (\w+) at 0 and the (\w+) at 100\. It faces (\w+)", view);
    let [_, left, right, facing] = only(paths.into_iter().filter(|path| asked.has(&[path[0]])));
    let wants_goal =
        asked.leans(&["reach", "goal", "get to", "heading", "arrive"], &["away", "back", "behind"]);
    asked.about(if (facing == "left") == wants_goal { left } else { right })
}

pub fn uses(view: &str, asked: &Asked) -> String {
    let use_of = |[place, thing]: [&str; 2]| {
        let word = known(USES, thing);
        let spelled_out = asked.options.iter().find(|option| Words::new(option).has(&[word]));
        (format!("box {place}"), spelled_out.cloned().unwrap_or(word.to_owned()))
    };
    asked.look_up(&read(r"Box (\d) shows: (?:\w+ )?(\w+)\.", view).into_iter().map(use_of).collect())
}

pub fn weights(view: &str, asked: &Asked) -> String {
    let weight = |[place, thing]: [&str; 2]| (format!("box {place}"), number(known(KILOGRAMS, thing)));
    let wants_more =
        asked.leans(&["heavier", "heaviest", "harder", "more"], &["lighter", "lightest", "easier", "less"]);
    asked.rank(&read(r"Box (\d) shows: (\w+)\.", view).into_iter().map(weight).collect(), wants_more)
}
