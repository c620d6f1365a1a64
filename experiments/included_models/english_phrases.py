"""Random phrases that are hard to segment: numbers, abbreviations, citations and addresses.

A pattern is text in the notation of `english_sentences.py`. In it, `{name}` is one of the choices
that `PATTERNS` lists under that name or of the words that the caller adds, `{1-12}` is a number,
and `{01-12}` is a number of two digits.
"""

import random
import re
from collections.abc import Mapping, Sequence

_SLOT = re.compile(r"\{([^{}]+)\}")
_RANGE = re.compile(r"(\d+)-(\d+)")

# Choices of one word, divided by spaces.
_WORDS = {
    "title": """Mr. Mr. Mr. Mrs. Mrs. Ms. Dr. Dr. Prof. Rev. St. Gen. Col. Lt. Capt. Sgt. Sen. Gov.
        Rep. Fr. Mme. Maj. Hon. Insp. Det.""",
    "kin": "Mother Father Mum Dad Mom Mama Papa Grandma Grandpa Granny Grandfather Nurse Cook",
    "rank": "Aunt Uncle Captain Miss Lady Lord Sir Doctor Professor Sergeant Inspector Old King",
    "said": """said said said said asked asked asked cried cried replied answered shouted whispered
        exclaimed called muttered murmured demanded yelled screamed added continued inquired
        enquired repeated laughed sighed gasped snapped growled roared wondered insisted begged
        pleaded protested retorted groaned hissed stammered echoed interrupted urged warned ordered
        suggested offered sobbed barked bellowed shrieked teased breathed mumbled ventured moaned
        observed remarked declared announced thought wailed snarled queried persisted agreed
        says asks cries shouts replies whispers yells""",
    "manner": """softly quietly loudly angrily again sharply at_last suddenly anxiously slowly
        eagerly coldly politely in_surprise with_a_smile from_the_door him her them me back""",
    "cry": """Oh Ah No Yes Why What Who Where How Really Well Look Wait Help Hey Hello Never
        Good Now""",
    "answer": "No No No No Yes Sure Maybe Never Fine Right Oh Well Okay Perhaps",
    "unit": """kg g mg km m cm mm ml L lb lbs oz ft in yd mi mph kph km/h GB MB TB kB Hz kHz MHz GHz
        V W kW kWh mAh hp ms s min mins hr hrs h tsp tbsp pt qt gal cc kcal px nm ppm dB rpm yrs""",
    "month": """January February March April May June July August September October November
        December""",
    "mon": "Jan. Feb. Mar. Apr. Aug. Sept. Sep. Oct. Nov. Dec.",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "ampm": "a.m p.m a.m p.m A.M P.M",
    "country": "U.S U.S U.S U.S U.K U.K U.S.A E.U U.N U.S.S.R U.A.E",
    "body": """Army Navy Senate Government Congress Embassy Department Supreme Treasury Air Open
        President Secretary Parliament Security Commission Postal Census Court House National""",
    "street": "St St St Ave Rd Blvd Dr Ln Sq st ave",
    "firm": "Inc Inc Ltd Co Corp Bros",
    "degree": "Ph.D M.D B.A M.A B.Sc M.Sc M.B.A",
    "reference": """Fig. Figs. fig. Eq. Vol. vol. p. p. pp. No. No. no. Nos. Ch. ch. Sec. sec. Art.
        art. Ref. para. Tab. Op. approx. ca. c. ext. Rm. Apt. Nr. N°.""",
    "shortened": """dept. govt. est. esp. incl. misc. approx. avg. max. min. assoc. univ. resp. ed.
        trans. vs. vs. v. cf. viz. e.g. i.e. co. st. ft. lb. oz. yr. mo. hr. sq. Dept. Univ.""",
    "lettered": """vitamin Vitamin hepatitis type plan Plan option group Group grade class Class
        Appendix Annex Exhibit block Block section Part phase model factor protein kinase size row
        gate Gate platform Building point figure Figure Schedule Series Category strain letter""",
    "letter": "A A B B C C D E F G H J K L M N O P Q R S T V W X Y Z",
    "small": "a b c d e f g k n x",
    "ending": "com com com org org net edu gov io info co.uk org.uk ac.uk com.au co.nz de fr ca eu",
    "suffix": "pdf doc txt jpg html csv py xls png zip exe json md",
    "particle": "on off in out up down after under all one long well self full high low part end",
    "prep": "in on at by from for with near after before until since to of about",
    "dash": "- - - – –",
    "stress": "* * ** ** ** _ _ __ ` ` *** ~~",
    "slang": "b/c w/ w/o b/w c/o n/a N/A 24/7 9/11",
    "paper": "Times Post Herald Observer Economist Telegraph Independent Journal Star Who Doors",
}
# Longer choices, divided by semicolons.
_PHRASES = {
    "person": "{Name}; {Name}; {Name}; {Name}; {title} {Name}; {rank} {Name}; {kin}; {Name} {Name}",
    "speaker": "{person}; {person}; {person}; {person}; he; she; I; the {noun}; his {noun}",
    "tag": """{speaker} {said}; {speaker} {said}; {speaker} {said}; {said} {person};
        {speaker} {said} {manner}; {speaker} {said} {manner}; {speaker} {said}|, {doing} the {noun};
        {speaker} {said}|, and {pronoun} {did}; {speaker} {said} as {pronoun} {did} the {noun};
        {speaker} {said} to {person}; {speaker} had {said}; {speaker} {said} the {noun}""",
    "pronoun": "he; she; we; they; I",
    "actor": "{person}; {person}; {person}; He; She; I; The {noun}; They",
    "action": """{actor} {did} the {noun}; {actor} {did} {prep} the {noun};
        {actor} {did} her {noun}; {actor} {did} {manner}; {actor} {did}; {actor} was {doing};
        {Name}^'s {noun} {did}""",
    "year": "{1000-2099}; {1700-2040}; {1900-2040}",
    "years": """1{1-9}{00-49}|{dash}|1{5-9}{50-99}; 19{00-99}|{dash}|20{00-99};
        20{00-40}|{dash}|20{30-99}; {year}|{dash}|{year}; {year}|{dash}|{01-99}""",
    "date": """{year}-{01-12}-{01-31}; {year}-{01-12}-{01-31}; 20{00-39}-{01-12}-{01-31};
        {1-12}/{1-31}/{00-99}; {1-9}/{1-9}/{00-99}; {01-31}/{01-12}/{year}; {1-12}/{1-31}/{year};
        {01-31}.{01-12}.{year}; {01-12}-{01-31}-{year}; {mon} {1-31}|, {year};
        {year}/{01-12}/{01-31}""",
    "amount": "{1-9}; {10-99}; {10-99}; {100-999}; {1-99}.{1-9}; {1-9},{100-999}",
    "number": """{amount}|{unit}; {amount}|{unit}; {amount}|{unit} of {noun}; {amount}|{unit} {adj};
        {1-20}|{dash}|{21-99} {noun}; {1-9}|{dash}|{10-30}|{unit}; $|{amount}; $|{1-999}.{00-99};
        {1-450}|°|C; {1-450}|°|F; {1-9}.{0-20}.{0-9}; {10-255}.{0-255}.{0-255}.{1-255};
        {200-999}-{1000-9999}; {200-999}-{200-999}-{1000-9999}; {letter}{1-999}; {amount}|%;
        {1-12}:{00-59}|pm; {1-12}|am; ~|{amount}; >|{amount}; {1-9}|/|{2-8}; the {year}s;
        the {1-9}0's; {1-9}-{1000-9999}; {letter}|-|{1-99}; a {amount}|-|{noun} {noun}""",
    "site": """{word}.{ending}; {word}.{word}.{ending}; {word}.{word}.{ending}; {Name}.com;
        {word}{1-9}.{word}.{ending}; {word}-{word}.{ending}; {word}.{word}.{word}.{ending};
        {word}.{suffix}; {Name}{Name}.{suffix}; {word}_{word}.{suffix}; alt.{word}.{word};
        {word}.{ending}/{word}""",
    "compound": """{particle}|-|{noun}; {adj}|-|{noun}; {noun}|-|{did}; {noun}|/|{noun};
        {Name}|-|{Name}""",
    "numbers": "{1-60}; {1-9}; {1-60}; {1-20}|, {21-60}; {1-20}|,|{21-60}; {1-20}|{dash}|{21-60}",
    "note": """[|{1-9}|]; [|{10-99}|]; [|{1-150}|]; [|{small}|]; [|{1-20}|]|[|{21-60}|]; ¹; ²; ³;
        [|note {1-9}|]; [|citation needed|]; [|{numbers}|]""",
    "authors": """{Name} et al. [|{numbers}|]; {Name} et al. [|{numbers}|];
        {Name} et al. (|{year}|); {Name} and {Name} (|{year}|); {Name} et al.""",
    "citation": """[|{numbers}|]; [|{numbers}|]; (|{Name} et al.|, {year}|); (|{Name} {1-300}|);
        (|{Name} et al. {year}|); (|{Name} {year}|, p. {1-400}|); (|see {reference} {1-12}|);
        (|e.g.|, {Name} {year}|); (|cf. {Name}|); (|Fig. {1-9}{letter}|); (|i.e. {noun}|)""",
    # These end in an abbreviation without its period, which may end the sentence too.
    "closing": """in the {country}; to the {country}; at {1-12} {ampm}; by {1-12}:{00-59} {ampm};
        on {Name} {street}; at {1-999} {Name} {street}; for {Name} {firm}; with {Name} & Co;
        with {Name} and co; to {Name} {Name} Jr; by {Name} {Name}|, Sr; with a {degree};
        such as {noun}|, {noun}|, etc; and {noun}|, etc; in Washington|, D.C; in {1-900} B.C;
        in {1-900} A.D; in {Name}|, Calif; by {Name} et al; at {amount} lbs; of {amount} ft""",
    # These end in a letter that is a word of its own.
    "letter phrase": """{prep} {lettered} {letter}; {prep} {lettered} {letter}; with {Name} and I;
        {prep} {noun} {lettered} {letter}; {prep} {lettered} {letter} and {letter}; in {letter};
        from {letter} to {letter}; in World War I; under {Name} I; than I; and said no""",
    "inner": """{prep} St. {Name}; by {letter}. {Name} {Name}; {prep} the {letter}.{letter}. {Name};
        {prep} {title} {Name}; by {Name} {letter}. {Name}; by {Name} {letter}. {Name};
        with {letter}. {letter}. {Name}; by {letter}.{letter}. {Name}; with {Name} I. {Name};
        by {title} {letter}. {Name}; near Mt. {Name}; at St. {Name}^'s; of {letter}. {word};
        {prep} the {country}. {body}; {prep} the {country}. {noun}; {prep} {reference} {1-300};
        {prep} {reference} {1-20}; {shortened} {word}; {shortened} the {noun}; {Name} vs. {Name};
        in {Name} v. {Name}; e.g. {Name}; at {1-12} {ampm}. {day}; of {Name} Jr.^'s {noun}; {slang};
        at Yahoo!; {prep} The {paper}; {prep} "|The {Name}|"; {prep} {Name} {firm}. (|{Name}|)""",
    "phrase": """{prep} {date}; on {date}; {date}; {years}; {prep} {years}; (|{years}|); {number};
        {prep} {number}; of {number}; {prep} {site}; {prep} {site}; {prep} {compound} {noun};
        a {compound} {noun}; {inner}; {inner}; {inner}; {inner}; {inner}; {inner}; by {authors};
        {citation}; {citation}""",
    "opening": """On {day}; On {day}; In {month}; In {year}; Last {day}; Last week; That night;
        Today; Yesterday; After the {noun}; Before {noun} yesterday; After {noun} today;
        This morning; At {1-12} {ampm}.; Later that day; Two days ago; On {date};
        At the {noun} last year""",
    "subject": "{person}; {person}; {Name}; The {paper}; The {Name}; The {Name} {Name}",
    "bullet": "-; *; •; •; –; +; ◦; ‣; ⁃; ▪",
}
PATTERNS = {
    name: [w.replace("_", " ") if w.strip("_") else w for w in text.split()]
    for name, text in _WORDS.items()
}
PATTERNS |= {name: re.split(r";(?:\n +| )", text) for name, text in _PHRASES.items()}
PATTERNS["dots"] = [*[" . . . "] * 3, "|…|", "|…|", "|… ", " … ", "|...|", "|... ", " ... "]
PATTERNS["dots"] += [" [|...|] ", " [|…|] "]


def fill(pattern: str, words: Mapping[str, Sequence[str]], dice: random.Random) -> str:
    """Fill the slots of a `pattern`, from `PATTERNS` and `words`, with the choices of `dice`."""

    def choose(slot: re.Match[str]) -> str:
        if limits := _RANGE.fullmatch(slot[1]):
            return str(dice.randint(int(limits[1]), int(limits[2]))).zfill(len(limits[1]))
        return fill(dice.choice(PATTERNS.get(slot[1]) or words[slot[1]]), words, dice)

    return _SLOT.sub(choose, pattern)
