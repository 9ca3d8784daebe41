"""Small robots with legs: the example's dog, which motors drive, and variants of it."""

import re
import tempfile
from importlib.resources import files
from pathlib import Path

from farreach.envs.legs.config import SceneLegsConfig
from farreach.envs.legs.task import SceneLegs
from farreach.envs.scene.archive import pack

DOG_FILE = Path(__file__).parents[1] / "examples/dog.xml"
DOG = DOG_FILE.read_text()
ANT = (files("gymnasium") / "envs/mujoco/assets/ant.xml").read_text()
HOME = f'<keyframe><key name="home" qpos="0 0 1 1 0 0 0 {"0 0.9 -1.8 " * 4}"/></keyframe></mujoco>'
FLOOR = '<worldbody><geom type="plane" contype="1" size="1 1 1" pos="0 0 -0.5"/>'
SERVO_DOG = (
    DOG.replace('<motor ctrlrange="-1 1" gear="25"/>', '<position kp="25" kv="0.5" gear="2"/>')
    .replace("<motor ", "<position ")
    .replace("</mujoco>", HOME)
    .replace("<worldbody>", FLOOR)
)
# Its long side lies along y, and its base's own z points sideways.
TURNED_DOG = DOG.replace(
    "<freejoint/>", '<freejoint/><frame euler="-1.5707963 0 1.5707963">'
).replace('pos="0 0 0.45"', 'pos="0 0 0.45" euler="1.5707963 0 0"')
TURNED_DOG = TURNED_DOG.replace("</body>\n  </worldbody>", "</frame></body></worldbody>")
LAME_DOG = DOG.replace('pos="0.2 0.11 0"', 'pos="0.14 0.15 0"')
BIPED = re.sub(r'<body pos="-0.2 .*?</body>\s*</body>\s*</body>', "", DOG, flags=re.DOTALL)
BIPED = re.sub(r'<motor joint="hind[^>]*>', "", BIPED).replace('pos="0.2 ', 'pos="0 ')


def robot(text=DOG, maze_text=None, **keys):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "robot.xml")).write_text(text)
        inputs = {"robot": pack(path)[1]} | ({"mine": maze_text} if maze_text else {})
    maze = {"maze": "mine"} if maze_text else {}
    return SceneLegs(SceneLegsConfig("robot", **maze | keys), inputs)
