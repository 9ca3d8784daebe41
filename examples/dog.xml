<!-- A quadruped of 13 kg that motors drive. It has no floor and no keyframe, and its legs are
     drawn straight: farreach train scene-legs task.mjcf=examples/dog.xml -->
<mujoco model="dog">
  <compiler angle="radian"/>
  <option timestep="0.004"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.01"/>
    <geom type="capsule" size="0.018" contype="0" rgba="0.25 0.27 0.3 1"/>
    <motor ctrlrange="-1 1" gear="25"/>
    <default class="roll">
      <joint axis="1 0 0" range="-0.8 0.8"/>
      <geom type="sphere" size="0.04" mass="0.6"/>
    </default>
    <default class="hip">
      <joint range="-1 3"/>
      <geom fromto="0 0 0 0 0 -0.21" mass="0.9"/>
    </default>
    <default class="knee">
      <joint range="-2.7 -0.6"/>
      <geom fromto="0 0 0 0 0 -0.21" mass="0.25"/>
    </default>
  </default>
  <worldbody>
    <body pos="0 0 0.45">
      <freejoint/>
      <geom type="box" size="0.24 0.07 0.05" mass="6" rgba="0.9 0.6 0.2 1"/>
      <body pos="0.2 0.11 0" childclass="roll">
        <joint name="front_left_roll"/><geom/>
        <body childclass="hip">
          <joint name="front_left_hip"/><geom/>
          <body pos="0 0 -0.21" childclass="knee"><joint name="front_left_knee"/><geom/></body>
        </body>
      </body>
      <body pos="0.2 -0.11 0" childclass="roll">
        <joint name="front_right_roll"/><geom/>
        <body childclass="hip">
          <joint name="front_right_hip"/><geom/>
          <body pos="0 0 -0.21" childclass="knee"><joint name="front_right_knee"/><geom/></body>
        </body>
      </body>
      <body pos="-0.2 0.11 0" childclass="roll">
        <joint name="hind_left_roll"/><geom/>
        <body childclass="hip">
          <joint name="hind_left_hip"/><geom/>
          <body pos="0 0 -0.21" childclass="knee"><joint name="hind_left_knee"/><geom/></body>
        </body>
      </body>
      <body pos="-0.2 -0.11 0" childclass="roll">
        <joint name="hind_right_roll"/><geom/>
        <body childclass="hip">
          <joint name="hind_right_hip"/><geom/>
          <body pos="0 0 -0.21" childclass="knee"><joint name="hind_right_knee"/><geom/></body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="front_left_roll"/><motor joint="front_left_hip"/><motor joint="front_left_knee"/>
    <motor joint="front_right_roll"/><motor joint="front_right_hip"/><motor joint="front_right_knee"/>
    <motor joint="hind_left_roll"/><motor joint="hind_left_hip"/><motor joint="hind_left_knee"/>
    <motor joint="hind_right_roll"/><motor joint="hind_right_hip"/><motor joint="hind_right_knee"/>
  </actuator>
</mujoco>
