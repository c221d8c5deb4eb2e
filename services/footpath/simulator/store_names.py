"""Names for simulated stores. They say what a store sells, and belong to no real business."""

import numpy as np

_KINDS = {
    "Beauty": "Perfumery, Nail Bar, Skin Studio, Hair Salon, Cosmetics",
    "Books": "Bookshop, Comics, Stationer, Newsstand, Map Room",
    "Cafes": "Coffee House, Tea Room, Bakery, Juice Bar, Gelateria",
    "Catering": "Noodle Bar, Pizzeria, Grill, Sushi Counter, Taqueria",
    "Clothing": "Denim, Shoe Shop, Boutique, Outfitters, Knitwear",
    "Electronics": "Phones, Cameras, Hi-Fi, Computers, Video Games",
    "Entertainment": "Cinema, Bowling, Arcade, Escape Rooms, Mini Golf",
    "Groceries": "Supermarket, Greengrocer, Delicatessen, Butcher, Wine Shop",
    "Home": "Kitchenware, Furniture, Lighting, Linens, Florist",
    "Services": "Post Office, Dry Cleaner, Key Cutter, Travel Agent, Optician",
    "Sports": "Running Shop, Cycles, Outdoor Gear, Swimwear, Climbing Shop",
}
_FIRST_WORDS = "Atrium Corner Fountain Garden Gallery Larch Market Terrace"


def name_stores(categories: list[str], rng: np.random.Generator) -> list[str]:
    """Return a different name for each store, such as "Garden Noodle Bar"."""
    names = {}
    for category in dict.fromkeys(categories):
        kinds = _KINDS[category].split(", ")
        names[category] = rng.permutation([f"{a} {b}" for a in _FIRST_WORDS.split() for b in kinds])
    found, seen = [], dict.fromkeys(names, 0)
    for category in categories:
        repeat, position = divmod(seen[category], len(names[category]))
        found.append(str(names[category][position]) + (f" {repeat + 1}" if repeat else ""))
        seen[category] += 1
    return found
