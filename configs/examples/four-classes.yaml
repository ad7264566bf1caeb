# A made-up cluster of four generations of server. Class A draws the most for
# the same work, and class D the least. It idles at 920 W and can draw 4,080 W.
nodes:
  - {name: a, count: 4, class: A, cpu: 16, ram: 64GiB, idle_watts: 80, max_watts: 330}
  - {name: b, count: 4, class: B, cpu: 16, ram: 64GiB, idle_watts: 65, max_watts: 280}
  - {name: c, count: 4, class: C, cpu: 16, ram: 64GiB, idle_watts: 50, max_watts: 225}
  - {name: d, count: 4, class: D, cpu: 16, ram: 64GiB, idle_watts: 35, max_watts: 185}
