"""Shiny spheres on a chequered floor, with shadows and reflections, as the camera circles them.

A step is one frame. All its rays travel together, and masks drop those that leave the scene.
"""

import math

STEPS = 4
TOLERANCE = 1e-8
QUICK = {"steps": 1, "width": 32}

BOUNCES = 4
LIGHT = (5.0, 8.0, -4.0)
SKY = (0.5, 0.7, 1.0)
AMBIENT = 0.08
# The centre, radius, colour and reflectivity of each.
SPHERES = [
    ((0.0, 1.0, 0.0), 1.0, (0.9, 0.9, 0.9), 0.7),
    ((-2.0, 0.7, 0.6), 0.7, (0.9, 0.2, 0.1), 0.25),
    ((1.8, 0.6, -0.7), 0.6, (0.1, 0.3, 0.9), 0.25),
    ((-0.6, 0.35, -1.7), 0.35, (0.2, 0.8, 0.3), 0.1),
    ((1.2, 0.8, 2.1), 0.8, (0.9, 0.7, 0.1), 0.4),
]
FLOOR = len(SPHERES)


def normalize(np, vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def dot(np, a, b):
    return np.einsum("ij,ij->i", a, b)


def distances(np, origins, directions):
    """How far each ray goes to each sphere and to the floor: infinitely far if it misses."""
    t = np.full((FLOOR + 1, len(origins)), np.inf)
    for index, (centre, radius, _, _) in enumerate(SPHERES):
        offset = origins - np.array(centre)
        b = dot(np, offset, directions)
        discriminant = b**2 - dot(np, offset, offset) + radius**2
        near = -b - np.sqrt(np.maximum(discriminant, 0))
        t[index] = np.where((discriminant > 0) & (near > 0), near, np.inf)
    down = directions[:, 1] < -0.02
    t[FLOOR, down] = -origins[down, 1] / directions[down, 1]
    return t


def surface(np, points, objects):
    """The normal, colour and reflectivity at each point."""
    normals, colours = np.zeros_like(points), np.zeros_like(points)
    reflectivity = np.full(len(points), 0.2)
    for index, (centre, radius, colour, mirror) in enumerate(SPHERES):
        mask = objects == index
        if mask.any():
            normals[mask] = (points[mask] - np.array(centre)) / radius
            colours[mask] = np.array(colour)
            reflectivity[mask] = mirror
    floor = objects == FLOOR
    squares = np.floor(points[floor, 0]) + np.floor(points[floor, 2])
    normals[floor, 1] = 1
    colours[floor] = np.where(squares % 2 == 0, 0.9, 0.15)[:, None]
    return normals, colours, reflectivity


def trace(np, origins, directions, bounces):
    """The colour seen along each ray."""
    seen = np.array(SKY) * (1 - 0.5 * directions[:, 1:2])
    t = distances(np, origins, directions)
    nearest = t.min(axis=0)
    hit = np.isfinite(nearest)
    if not hit.any():
        return seen

    directions = directions[hit]
    points = origins[hit] + nearest[hit, None] * directions
    normals, colours, reflectivity = surface(np, points, t.argmin(axis=0)[hit])
    points += 1e-6 * normals

    to_light = normalize(np, np.array(LIGHT) - points)
    lit = np.isinf(distances(np, points, to_light)).all(axis=0)
    diffuse = np.clip(dot(np, normals, to_light), 0, 1) * lit
    specular = np.clip(dot(np, normals, normalize(np, to_light - directions)), 0, 1) ** 60 * lit
    shade = colours * (AMBIENT + diffuse[:, None]) + specular[:, None]
    if bounces > 1:
        reflected = directions - 2 * dot(np, directions, normals)[:, None] * normals
        shade += reflectivity[:, None] * (trace(np, points, reflected, bounces - 1) - shade)
    seen[hit] = shade
    return seen


def run(np, steps, width=640):
    """The last frame, and the mean colour of each."""
    height = width * 3 // 4
    u, v = np.meshgrid(np.linspace(-0.6, 0.6, width), np.linspace(0.45, -0.45, height))
    means = []
    for frame in range(steps):
        angle = 0.3 + 0.2 * frame
        eye = np.array([6 * math.sin(angle), 2.2, -6 * math.cos(angle)])
        forward = normalize(np, np.array([0.1, 0.7, 0.2]) - eye)
        right = normalize(np, np.cross(np.array([0.0, 1.0, 0.0]), forward))
        up = np.cross(forward, right)
        directions = normalize(np, forward + u.reshape(-1, 1) * right + v.reshape(-1, 1) * up)
        colours = trace(np, np.tile(eye, (len(directions), 1)), directions, BOUNCES)
        image = np.clip(colours, 0, 1).reshape(height, width, 3) ** (1 / 2.2)
        means.append(image.mean(axis=(0, 1)))
    return image, np.stack(means)
