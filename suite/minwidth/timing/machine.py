"""The machine as asv's results name it. Times compare only within one."""

import platform
import re

import cpuinfo


def machine() -> dict[str, str]:
    """asv's description, named after the processor, as a host's name is private and says less.

    A cloud gives several generations of processor one brand, so the name has the model's number.
    """
    cpu = cpuinfo.get_cpu_info()
    brand = cpu.get("brand_raw", platform.machine())
    words = f"{cpu['count']} core {brand} {cpu.get('family', '')} {cpu.get('model', '')}"
    return {
        "machine": "-".join(re.findall(r"[a-z0-9]+", words.lower())),
        "cpu": brand,
        "num_cpu": str(cpu["count"]),
        "arch": platform.machine(),
        "os": platform.system(),
    }
