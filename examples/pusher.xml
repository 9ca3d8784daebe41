<!-- A two-link arm above a table, whose finger pushes a puck. -->
<mujoco model="pusher">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <geom friction="0.5"/>
    <default class="link">
      <geom type="capsule" size="0.02" rgba="0.8 0.8 0.85 1" contype="0" conaffinity="0"/>
    </default>
  </default>
  <worldbody>
    <camera name="front" pos="0.95 0 0.7" xyaxes="0 1 0 -0.75 0 0.66"/>
    <geom name="table" type="plane" size="1 1 0.1" rgba="0.7 0.6 0.45 1"/>
    <geom class="link" size="0.035" fromto="0 0 0 0 0 0.12"/>
    <body name="upper arm" pos="0 0 0.12">
      <joint name="shoulder" axis="0 0 1" range="-1.6 0" armature="0.05"/>
      <geom class="link" fromto="0 0 0 0.3 0 0"/>
      <body name="forearm" pos="0.3 0 0">
        <joint name="elbow" axis="0 0 1" range="0.8 2.4" armature="0.05"/>
        <geom class="link" fromto="0 0 0 0.3 0 0"/>
        <geom class="link" size="0.01" fromto="0.3 0 0 0.3 0 -0.09"/>
        <geom name="finger" size="0.018" pos="0.3 0 -0.1" rgba="0.2 0.2 0.2 1"/>
        <site name="finger" pos="0.3 0 -0.1"/>
      </body>
    </body>
    <body name="puck" pos="0.38 0 0.02">
      <freejoint/>
      <geom name="puck" type="cylinder" size="0.04 0.02" mass="0.2" rgba="0.9 0.2 0.1 1"/>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="shoulder" kv="20" ctrlrange="-0.6 0.6"/>
    <velocity joint="elbow" kv="20" ctrlrange="-0.8 0.8"/>
  </actuator>
  <keyframe><key name="home" qpos="-1.1 2.1 0.38 0 0.02 1 0 0 0"/></keyframe>
</mujoco>
