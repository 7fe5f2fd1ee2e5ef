# Says where the development environment lives and where its ROS 2 comes from. Sourced by its neighbours.
export ROS_DEV_DIR=$(realpath -m "${ROS_DEV_DIR:-$(dirname "${BASH_SOURCE[0]}")/../../.rosdev}")
# Decided once a shell, since env.sh sets ROS_DISTRO for the wheels too.
export OBJREC_ROS_SOURCE=${OBJREC_ROS_SOURCE:-${ROS_DISTRO:-wheels}}
