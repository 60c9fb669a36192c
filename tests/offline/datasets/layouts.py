"""Small copies of the benchmarks' file names."""

VIPER = [f"cam_{view}/{person:03d}_{45 * person}.bmp" for view in "ab" for person in range(10)]
PRID = [f"cam_{view}/img_{person:04d}.png" for view in "ab" for person in range(1, 11)]
CUHK = [f"campus/{person:04d}{shot:03d}.png" for person in range(1, 12) for shot in (1, 2, 3, 4)]
PKU = [
    f"{person:03d}/0{camera}_{side}.png" for person in (1, 3) for camera in "12" for side in "18"
]
ETHZ = [f"seq{s}/p{p:03d}/frame{f}.png" for s in (1, 2) for p in (1, 2, 3) for f in range(3)]
MARKET = [
    "bounding_box_test/-1_c1s1_000401_03.jpg",
    "bounding_box_test/0000_c1s6_023071_04.jpg.jpg",
    "bounding_box_test/0001_c1s1_001051_03.jpg",
    "bounding_box_test/0001_c2s1_000301_01.jpg",
    "bounding_box_test/Thumbs.db",
    "bounding_box_train/0002_c1s1_000451_03.jpg",
    "bounding_box_train/0002_c3s1_000551_01.jpg",
    "gt_bbox/0001_c1s1_001051_00.jpg",
    "gt_query/0001_c1s1_001051_00_good.mat",
    "query/0001_c1s1_001051_00.jpg",
]


def labels(dataset, rows=None):
    rows = range(len(dataset.samples)) if rows is None else rows
    return [(dataset.samples[row].person, dataset.samples[row].camera) for row in rows]
