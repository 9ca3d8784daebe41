<!-- A six-joint arm with a gripper, on a floor. Each joint has a position servo. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option integrator="implicitfast" timestep="0.005"/>
  <default>
    <joint axis="0 1 0" range="-2.6 2.6" armature="0.1"/>
    <geom type="capsule" rgba="0.85 0.86 0.88 1" density="600"/>
    <position kp="800" kv="80" inheritrange="1"/>
    <default class="knuckle"><geom type="sphere" rgba="0.9 0.55 0.1 1"/></default>
    <default class="finger">
      <joint type="slide" range="0 0.03"/>
      <geom type="box" size="0.01 0.005 0.03" rgba="0.15 0.15 0.17 1"/>
    </default>
  </default>
  <worldbody>
    <light pos="0.5 -1 3" dir="-0.2 0.3 -1" directional="true" diffuse="0.4 0.4 0.4"/>
    <geom name="floor" type="plane" size="1.5 1.5 0.1" rgba="0.4 0.46 0.52 1"/>
    <body name="base" pos="0 0 0.05">
      <geom type="cylinder" size="0.07 0.049" rgba="0.15 0.15 0.17 1"/>
      <body name="turret" pos="0 0 0.14">
        <joint name="waist" axis="0 0 1" range="-3 3"/>
        <geom class="knuckle" size="0.06"/>
        <body name="upper_arm">
          <joint name="shoulder" range="-1.5 1.5"/>
          <geom fromto="0 0 0.04 0 0 0.35" size="0.035"/>
          <body name="forearm" pos="0 0 0.35">
            <joint name="elbow"/>
            <geom class="knuckle" size="0.045"/>
            <geom fromto="0 0 0 0 0 0.24" size="0.03"/>
            <body name="cuff" pos="0 0 0.3">
              <joint name="roll" axis="0 0 1"/>
              <geom class="knuckle" size="0.035"/>
              <body name="wrist">
                <joint name="pitch" range="-2 2"/>
                <geom fromto="0 0 0.03 0 0 0.06" size="0.02"/>
                <body name="hand" pos="0 0 0.09">
                  <joint name="twist" axis="0 0 1"/>
                  <geom type="box" size="0.02 0.045 0.01"/>
                  <site name="tool" pos="0 0 0.05" size="0.004"/>
                  <body name="left" pos="0 0.006 0.04" childclass="finger">
                    <joint name="left" axis="0 1 0"/>
                    <geom/>
                  </body>
                  <body name="right" pos="0 -0.006 0.04" childclass="finger">
                    <joint name="right" axis="0 -1 0"/>
                    <geom/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="left" joint2="right"/></equality>
  <actuator>
    <position name="waist" joint="waist"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
    <position name="roll" joint="roll"/>
    <position name="pitch" joint="pitch"/>
    <position name="twist" joint="twist"/>
    <position name="gripper" joint="left"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0.2 1.5 0 1.44 0 0.02 0.02" ctrl="0 0.2 1.5 0 1.44 0 0.02"/>
  </keyframe>
</mujoco>
