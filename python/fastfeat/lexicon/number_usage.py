"""What people type and say around numbers, where CLDR does not tell. Most is by language."""

# CLDR has only the sign for these.
PERCENT = {"zh": "百分之 {0}", "yue": "百分之 {0}", "ko": "{0} 퍼센트"}
OTHER_ZEROS = {"en": "oh"}
# Each pattern and its replacement make another reading of a reading.
ALSO_SAID = {
    "en": [
        (r"^one (?=hundred|thousand|\w+illion)", "a "),
        (r"^(\w+) zero zero$", r"\1 o'clock"),
        (r"^zero (?=point)", ""),
    ]
}
HUNDREDTHS = {"en": {"$": "cents", "€": "cents", "£": "pence"}}
RANGES = {"en": "to", "de": "bis", "es": "a", "fr": "à", "it": "a", "nl": "tot", "pt": "a"}
# By the digit above the line and those below it.
FRACTIONS = {
    "en": {
        "12": ["a half", "one half"],
        "13": ["a third", "one third"],
        "23": ["two thirds"],
        "14": ["a quarter", "one quarter"],
        "34": ["three quarters"],
    }
}

# The letters that may follow a number, with its factor or with CLDR's name for the unit.
MAGNITUDES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
UNITS = {
    "°": "angle-degree",
    "°c": "temperature-celsius",
    "°f": "temperature-fahrenheit",
    "km": "length-kilometer",
    "m": "length-meter",
    "cm": "length-centimeter",
    "mm": "length-millimeter",
    "ft": "length-foot",
    "kg": "mass-kilogram",
    "g": "mass-gram",
    "mg": "mass-milligram",
    "lb": "mass-pound",
    "lbs": "mass-pound",
    "oz": "mass-ounce",
    "ml": "volume-milliliter",
    "mph": "speed-mile-per-hour",
    "min": "duration-minute",
    "ms": "duration-millisecond",
    "hz": "frequency-hertz",
    "khz": "frequency-kilohertz",
    "kw": "power-kilowatt",
    "mb": "digital-megabyte",
    "gb": "digital-gigabyte",
}
