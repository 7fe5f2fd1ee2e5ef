# A place on an object, such as a grasp. See ~/set_frame.

string name
geometry_msgs/Pose pose  # of a KnownObject: in the object's frame. Of a Detection: in the array's frame
string child_frame_id    # its frame on /tf, under the instance's; empty if that has none
