"""Generated items with awkward values in every type of field, and random expressions over them."""

import random
import re

NOW = 1_774_958_400.0
BRANDS = [
    "acme",
    "Acme",
    "ACME co",
    "",
    "茶",
    "Éa",
    "éa",
    "a*b",
    "a?b\\",
    "100%",
    "a_b",
    "\u212aale",
    "#1",
    "x" * 40_000,
]
TAGS = ["red", "green", "blue", "acme", "茶", "y" * 300]
USERS = [
    {"id": "full", "budget": 20, "brand": "acme", "likes": ["red", "茶"], "birthday": "1990-01-01", "vip": True,
     "location": {"lat": 31.2, "lon": 121.5}},
    {"id": "bare", "likes": []},
]  # fmt: skip


def generated_items(count, seed=0):
    chance = random.Random(seed)
    makers = {
        "price": lambda: chance.choice([0, -0.0, 2, 8, 20, -1.5, 1e300, round(chance.uniform(0, 50), 2)]),
        "a.b": lambda: chance.uniform(-3, 3),
        "brand": lambda: chance.choice(BRANDS),
        "shop": lambda: chance.choice(BRANDS[:5]),
        "tags": lambda: chance.choices(TAGS, k=chance.randrange(4)),
        "category": lambda: chance.choices(TAGS[:3], k=chance.randrange(3)),
        "organic": lambda: chance.random() < 0.5,
        "available": lambda: chance.random() < 0.9,
        "birthday": lambda: f"{chance.randint(1960, 2005)}-{chance.choice(['01-31', '02-28', '12-31T23:59:59.5Z'])}",
        "location": lambda: chance.choice(
            [{"lat": chance.gauss(31.2, 0.5), "lon": chance.gauss(121.5, 0.5)}] * 6
            + [{"lat": 31.2, "lon": 121.5}, {"lat": -90, "lon": 180}]
        ),
    }
    return [
        {"id": f"i{number}"} | {name: make() for name, make in makers.items() if chance.random() < 0.8}
        for number in range(count)
    ]


# In each kind, the first line holds what needs no deeper expression.
_GRAMMAR = {
    "number": (
        'price | price | "a.b" | user.budget | 0 | 2 | -1.5 | length(tags) | length(brand)',
        "({number} + {number}) | ({number} - {number}) | {number} * {number} | ({number} / {number})"
        " | ({number} % {number}) | abs({number}) | floor({number}) | ceil({number}) | sign({number}) | ln({number})"
        " | log2({number}) | log10({number}) | sqrt({number}) | exp({number}) | pow({number}, {number})"
        " | round({number}) | round({number}, 1) | least({number}, {number}) | greatest({number}, {number}, {number})"
        " | coalesce({number}, {number}) | CASE WHEN {condition} THEN {number} ELSE {number} END"
        " | CASE WHEN {condition} THEN {number} END | age({date}) | age({date}, 'd') | distance({point}, {point})"
        " | gauss_decay({point}, {point}, '10km', '30km', 0.7) | exp_decay({date}, {date}, '1y', '2y', 0.3)"
        ' | linear_decay({number}, {number}, 30) | gauss_decay(price, 5, coalesce("a.b", 1)) | (1 * ({condition}))',
    ),
    "date": (
        "birthday | birthday | user.birthday | now()",
        "date_trunc('{unit}', {date}) | add_months({date}, 13) | add_months({date}, \"a.b\") | ({date} - '7d')"
        " | coalesce({date}, {date}) | least({date}, {date})",
    ),
    "point": (
        "location | location | user.location | point(31, 121)",
        'point("a.b" * 40, price) | coalesce({point}, {point})',
    ),
    "text": (
        "brand | brand | shop | id | user.brand | 'acme' | '' | '茶' | 'i7'",
        "coalesce({text}, {text}) | CASE WHEN {condition} THEN {text} END | lower({text})",
    ),
    "list": ("tags | tags | category | user.likes", "coalesce({list}, {list})"),
    "condition": (
        "organic | user.vip | available | price {is} 2 | 0 {is} price | 'red' IN tags | brand = user.brand",
        "{number} {is} {number} | {number} {is} {number} | {date} {is} {date} | birthday {is} '1990-01-31'"
        " | {text} = {text} | {text} <> {text} | {text} < {text} | ({condition} AND {condition})"
        " | ({condition} OR {condition}) | NOT ({condition}) | ({condition}) IS {not} {truth} | {number} IS {not} NULL"
        " | {text} IS {not} NULL | {list} IS {not} NULL | {point} IS {not} NULL | {number} {not} IN (0, 2, 8)"
        " | price {not} IN (2, NULL) | {text} {not} IN ('acme', '#1') | {text} {not} IN {list}"
        " | overlap({list}, {list})"
        " | {number} {not} BETWEEN 0 AND {number} | brand {not} {like} {pattern} | tags {not} {like} {pattern}"
        " | distance(location, {point}) {is} 40 | count('view', '1d') > 0 | organic = user.vip",
    ),
    "is": ("= | <> | < | <= | > | >=", ""),
    "not": ("NOT | ", ""),
    "truth": ("TRUE | FALSE | NULL", ""),
    "like": ("LIKE | ILIKE", ""),
    "unit": ("year | month | week | day | hour | second", ""),
    "pattern": ("'ac%' | '%e%' | '_' | 'a*b' | 'a?b\\' | 'éa' | 'k%' | '%x' | '%!%' ESCAPE '!' | user.brand", ""),
}


def random_expression(chance, kind, depth):
    plain, deeper = _GRAMMAR[kind]
    template = chance.choice((deeper if deeper and depth and chance.random() < 0.85 else plain).split(" | "))
    return re.sub(r"\{(\w+)\}", lambda hole: random_expression(chance, hole[1], max(depth - 1, 0)), template)
